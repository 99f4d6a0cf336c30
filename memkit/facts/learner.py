"""Works through the queue: claim a user, extract a batch, reconcile it, and commit it all at once."""

import logging
import math
import time
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from enum import Enum, auto

from ..errors import EmbedderMismatch, ExtractionError, LLMError, StorageError, describe
from ..llm import TIMEOUT_SECONDS, LanguageModel
from ..settings import Settings
from ..storage import facts, info, queue, sessions, tombstones, users
from ..storage.database import Database
from ..storage.queue import Job
from .encoder import Encoder, Model
from .extraction import local, with_llm
from .extraction.findings import Extraction, ForgetRequest
from .indexes import Indexes
from .reconciler import reconcile
from .utterances import read_utterances

logger = logging.getLogger("memkit")

CATCH_UP_MESSAGES = 1_000
_LOCAL_BATCH = 256
_LLM_BATCH = 12
_LOCAL_LEASE_SECONDS = 15
_LLM_LEASE_SECONDS = TIMEOUT_SECONDS + _LOCAL_LEASE_SECONDS
_CATCH_UP_PATIENCE_SECONDS = 2
_FLUSH_ROUNDS = 3
_COMMIT_ATTEMPTS = 20


class _Way(Enum):
    LOCAL = auto()
    LLM = auto()
    SCREEN = auto()  # obey requests to forget now, and leave the rest of the message for the LLM


class _Withdrawn(Exception):
    """Another worker finished the batch, or it was undone or erased. Rolls the transaction back."""


class Learner:
    def __init__(
        self, database: Database, settings: Settings, encoder: Encoder, indexes: Indexes, llm: LanguageModel | None
    ) -> None:
        self._database = database
        self._settings = settings
        self._encoder = encoder
        self._indexes = indexes
        self._llm = llm

    def catch_up(self, user_key: str, jobs: Sequence[Job] | None = None) -> None:
        """Before a read: learn what can be learned without an LLM, unless the backlog is a bulk import's."""
        if jobs is None:
            with self._database.read() as connection:
                jobs = queue.due(connection, user_key, due_by=math.inf, most=CATCH_UP_MESSAGES + 1)
        if len(jobs) <= CATCH_UP_MESSAGES and any(self._way(job, use_llm=False) for job in jobs):
            self._drain(user_key, use_llm=False, due_by=time.time(), patience=_CATCH_UP_PATIENCE_SECONDS)

    def work(self, stopped: Callable[[], bool]) -> None:
        """In the background: whatever is due and unclaimed."""
        for user_key in self._waiting(time.time()):
            self._drain(user_key, use_llm=True, due_by=time.time(), patience=None, stopped=stopped)

    def finish(self, stopped: Callable[[], bool] = lambda: False) -> dict[str, int]:
        """Try everything once, due or not, waiting for other workers. Returns the failures that remain, by cause."""
        for user_key in self._waiting(math.inf):
            self._drain(user_key, use_llm=True, due_by=math.inf, patience=math.inf, stopped=stopped)
        with self._database.read() as connection:
            return queue.failures(connection)

    def flush(self) -> None:
        for attempt in range(_FLUSH_ROUNDS):
            time.sleep(0.2 * attempt)
            if not (failures := self.finish()):
                return
        causes = "; ".join(f"{count} because {cause}" for cause, count in failures.items())
        raise ExtractionError(f"some messages could not be learned from, and stay queued: {causes}")

    def _waiting(self, due_by: float) -> list[str]:
        with self._database.read() as connection:
            return queue.users_waiting(connection, due_by)

    def _way(self, job: Job, *, use_llm: bool) -> _Way | None:
        reserved = job.llm_until is not None and self._settings.now().timestamp() < job.llm_until
        if self._llm and (reserved or not job.attempts):
            return _Way.LLM if use_llm and job.screened else None if job.screened else _Way.SCREEN
        if reserved:
            return None if job.screened else _Way.SCREEN
        return _Way.LOCAL

    def _drain(
        self,
        user_key: str,
        *,
        use_llm: bool,
        due_by: float,
        patience: float | None,
        stopped: Callable[[], bool] = lambda: False,
    ) -> None:
        """One pass over a user's queue. `patience` is how long to wait on another's claim before working beside it."""
        after, waiting_since = 0, time.monotonic()
        while not stopped():
            with self._database.read() as connection:
                jobs = queue.due(connection, user_key, due_by=due_by, most=_LOCAL_BATCH, after=after)
            if not jobs:
                return
            ways = [self._way(job, use_llm=use_llm) for job in jobs]
            way = _Way.SCREEN if _Way.SCREEN in ways else ways[0]
            if way is _Way.SCREEN:
                batch = [job for job, other in zip(jobs, ways, strict=True) if other is way]
            else:
                batch = jobs[: next((n for n, other in enumerate(ways) if other is not way), len(jobs))]
                # What the LLM has failed on twice goes alone, in case one message is the cause.
                batch = batch[: 1 if batch[0].attempts > 2 else _LLM_BATCH] if way is _Way.LLM else batch
            if way is None:
                after = batch[-1].seq
                continue
            model = self._encoder.load()
            token = uuid.uuid4().hex
            if way is not _Way.SCREEN and not self._claim(batch, token, way, due_by):
                if patience is None:
                    return
                if time.monotonic() - waiting_since < patience:
                    time.sleep(0.005)
                    continue
            try:
                done = self._attempt(batch, way, model, token)
            except BaseException:
                self._release(user_key, token)
                raise
            if not done:
                self._release(user_key, token)
                if way is _Way.LLM and batch[0].attempts <= 2:
                    return  # it is probably down; the other batches can wait
            if way is not _Way.SCREEN or not done:
                after, waiting_since = batch[-1].seq, time.monotonic()

    def _claim(self, jobs: list[Job], token: str, way: _Way, due_by: float) -> bool:
        user_key = jobs[0].user_key
        with self._database.write() as connection:
            if not queue.claim(
                connection, user_key, token, _LLM_LEASE_SECONDS if way is _Way.LLM else _LOCAL_LEASE_SECONDS
            ):
                return False
            if queue.due(connection, user_key, due_by=due_by, most=1, after=jobs[0].seq - 1) == jobs[:1]:
                return True
            queue.release(connection, user_key, token)  # its last holder got there first
            return False

    def _release(self, user_key: str, token: str) -> None:
        with self._database.write() as connection:
            queue.release(connection, user_key, token)

    def _attempt(self, jobs: list[Job], way: _Way, model: Model, token: str) -> bool:
        """False if any message failed. A failing batch is halved until the message at fault stands alone."""
        try:
            self._commit(jobs, self._extract(jobs, way, model), way, model, token)
        except _Withdrawn:
            self._release(jobs[0].user_key, token)
        except (StorageError, EmbedderMismatch):
            raise
        except Exception as error:
            if len(jobs) > 1 and not isinstance(error, LLMError):
                halves = (jobs[: len(jobs) // 2], jobs[len(jobs) // 2 :])
                return all([self._attempt(half, way, model, token) for half in halves])  # noqa: C419 - both must run
            logger.warning("could not learn from %d message(s), which stay queued: %s", len(jobs), describe(error))
            with self._database.write() as connection:
                users.lock(connection, jobs[0].user_key)
                queue.fail(connection, jobs, describe(error))
            return False
        return True

    def _extract(self, jobs: list[Job], way: _Way, model: Model) -> Extraction:
        with self._database.read() as connection:
            utterances, frames = read_utterances(connection, jobs)
        found = local.extract(utterances, frames, model)
        if way is _Way.SCREEN:
            return Extraction([finding for finding in found.findings if isinstance(finding, ForgetRequest)])
        if way is _Way.LLM and self._llm and utterances:
            index, now = self._indexes.current(jobs[0].user_key, model), self._settings.now().timestamp()
            found = with_llm.extract(utterances, found, index, model, self._llm, self._settings.llm_rules, now)
        found.frames = {number: frame for number, frame in found.frames.items() if frame != frames[number]}
        return found

    def _commit(self, jobs: list[Job], found: Extraction, way: _Way, model: Model, token: str) -> None:
        """Reconcile outside the transaction, and start again if the user's facts changed meanwhile."""
        user_key = jobs[0].user_key
        for _ in range(_COMMIT_ATTEMPTS):
            with self._database.read() as connection:
                seen, marks = users.get(connection, user_key), tombstones.load(connection, user_key)
            now = self._settings.now().timestamp()
            outcome = reconcile(found.findings, self._indexes.get(seen, model), marks, model, now)
            with self._database.write() as connection:
                user = users.lock(connection, user_key)
                if user.version != seen.version:
                    continue
                self._encoder.confirm(connection, model)
                if not (queue.mark_screened if way is _Way.SCREEN else queue.finish)(connection, jobs):
                    raise _Withdrawn
                facts.save(connection, user, added=outcome.added.values(), changed=outcome.changed.values())
                tombstones.add(connection, user_key, outcome.tombstones)
                for number, frame in found.frames.items():
                    sessions.set_frame(connection, user_key, number, frame)
                if found.rejected:
                    info.add(connection, "rejected", Counter(found.rejected))
                queue.release(connection, user_key, token)
                return
        raise ExtractionError("the user's facts kept changing during extraction")

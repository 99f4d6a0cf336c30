"""Works through the queue: which messages are learned from when, in which way, and by which worker."""

import logging
import math
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import groupby

from ..errors import ExtractionError, MemkitError
from ..llm import TIMEOUT_SECONDS, LanguageModel
from ..settings import Settings
from ..storage import queue, users
from ..storage.database import Database
from ..storage.queue import Job
from .batches import Batch, BatchLearner, Way, Withdrawn
from .encoder import Encoder
from .indexes import Indexes

logger = logging.getLogger("memkit")

CATCH_UP_MESSAGES = 1_000
_BATCH_SIZES = {Way.LOCAL: 256, Way.SCREEN: 256, Way.LLM: 12}
_SUSPECT_AFTER_ATTEMPTS = 2  # past this, a message goes to the LLM alone, in case it is the cause
_LEASE_SECONDS = 6.0
_POLL_SECONDS = 0.01
_CATCH_UP_PATIENCE_SECONDS = 2
_FLUSH_ROUNDS = 3


@dataclass(frozen=True)
class _Pass:
    """The terms of one pass over a user's queue."""

    due_by: float  # a message that failed is left alone until its time to retry
    patience: float | None  # seconds to wait on another's claim before working beside it; None leaves it to them
    stopped: Callable[[], bool] = lambda: False
    calls_llm: bool = True
    llm_down: bool = False


class Learner:
    def __init__(
        self, database: Database, settings: Settings, encoder: Encoder, indexes: Indexes, llm: LanguageModel | None
    ) -> None:
        self._database = database
        self._settings = settings
        self._encoder = encoder
        self._has_llm = llm is not None
        self._batches = BatchLearner(database, settings, encoder, indexes, llm)

    def catch_up(self, user_key: str, jobs: Sequence[Job] | None = None) -> None:
        """Before a read: learn what can be learned without an LLM, unless the backlog is a bulk import's."""
        if jobs is None:
            jobs = self._queued(user_key, CATCH_UP_MESSAGES + 1)
        if len(jobs) <= CATCH_UP_MESSAGES:
            self._drain(jobs, _Pass(time.time(), _CATCH_UP_PATIENCE_SECONDS, calls_llm=False))

    def work(self, stopped: Callable[[], bool]) -> None:
        """In the background: whatever is due and unclaimed."""
        self._drain_all(_Pass(time.time(), None, stopped))

    def finish(self, stopped: Callable[[], bool] = lambda: False) -> dict[str, int]:
        """Try everything once, due or not, waiting for other workers. Returns the failures that remain, by cause."""
        self._drain_all(_Pass(math.inf, math.inf, stopped))
        with self._database.read() as connection:
            return queue.failures(connection)

    def flush(self) -> None:
        for attempt in range(_FLUSH_ROUNDS):
            time.sleep(0.2 * attempt)
            if not (failures := self.finish()):
                return
        causes = "; ".join(f"{count} because {cause}" for cause, count in failures.items())
        raise ExtractionError(f"some messages could not be learned from, and stay queued: {causes}")

    def _queued(self, user_key: str, most: int | None = None) -> list[Job]:
        with self._database.read() as connection:
            return queue.due(connection, user_key, due_by=math.inf, most=most)

    def _drain_all(self, terms: _Pass) -> None:
        with self._database.read() as connection:
            waiting = queue.users_waiting(connection, terms.due_by)
        for user_key in waiting:
            if not terms.stopped():
                self._drain(self._queued(user_key), terms)

    def _drain(self, jobs: Sequence[Job], terms: _Pass) -> None:
        """Try these jobs of one user once. Later arrivals wait for the next pass, so a busy user cannot hold it."""
        for batch in self._plan(jobs, terms):
            learned = self._take(batch, terms)
            if learned is None:
                return
            if not learned and batch.way is Way.LLM and batch.jobs[0].attempts <= _SUSPECT_AFTER_ATTEMPTS:
                self._drain(self._queued(batch.user_key), replace(terms, llm_down=True))
                return

    def _way(self, job: Job, terms: _Pass) -> Way | None:
        """What this pass should do next with a job. None if nothing."""
        if job.retry_at > terms.due_by:
            return None
        has_llm = self._has_llm and not terms.llm_down
        in_grace = job.llm_until is not None and self._settings.now().timestamp() < job.llm_until
        if not in_grace and not (has_llm and job.attempts == 0):
            return Way.LOCAL
        if not job.screened:
            return Way.SCREEN
        return Way.LLM if has_llm and terms.calls_llm else None

    def _plan(self, jobs: Sequence[Job], terms: _Pass) -> Iterator[Batch]:
        """Every request to forget first, then the messages in order."""
        yield from _cut(Way.SCREEN, [job for job in jobs if self._way(job, terms) is Way.SCREEN])
        for way, run in groupby(jobs, lambda job: self._way(job._replace(screened=True), terms)):
            if way:
                yield from _cut(way, list(run))

    def _take(self, planned: Batch, terms: _Pass) -> bool | None:
        """Learn what is left of a batch. False if some of it failed, and None if it was left for later."""
        started = time.monotonic()
        while not terms.stopped():
            model = self._encoder.load()
            batch, claim = self._claim(planned, terms)
            if not batch.jobs:
                return True
            if claim is None and batch.way is not Way.SCREEN:
                if terms.patience is None:
                    return None
                if time.monotonic() - started < terms.patience:
                    time.sleep(_POLL_SECONDS)
                    continue
            learned = False
            try:
                with self._renewing(batch.user_key, claim) if claim and batch.way is Way.LLM else nullcontext():
                    learned = self._batches.learn(batch, model, claim)
                return learned
            except Withdrawn:
                continue  # the rest of the batch is still to do
            finally:
                if claim and not learned:
                    with self._database.write() as connection:
                        queue.release(connection, batch.user_key, claim)
        return None

    def _claim(self, planned: Batch, terms: _Pass) -> tuple[Batch, str | None]:
        """The batch as it stands now, and a claim on its user if one is needed and free. Screening never waits."""
        token = uuid.uuid4().hex
        with self._database.write() as connection:
            users.lock(connection, planned.user_key)
            jobs = [job for job in queue.refresh(connection, planned.jobs) if self._way(job, terms) is planned.way]
            needed = jobs and planned.way is not Way.SCREEN
            claimed = needed and queue.claim(connection, planned.user_key, token, _LEASE_SECONDS)
        return Batch(planned.way, jobs), token if claimed else None

    @contextmanager
    def _renewing(self, user_key: str, claim: str) -> Iterator[None]:
        """Keeps a claim through an LLM call. The lease itself is short, so that a dead worker's soon lapses."""
        done, deadline = threading.Event(), time.monotonic() + TIMEOUT_SECONDS

        def renew() -> None:
            while not done.wait(_LEASE_SECONDS / 3) and time.monotonic() < deadline:
                try:
                    with self._database.write() as connection:
                        queue.renew(connection, user_key, claim, _LEASE_SECONDS)
                except MemkitError as error:
                    logger.warning("a claim was not renewed, so another worker may repeat an LLM call: %s", error)

        thread = threading.Thread(target=renew, name="memkit-claim", daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()


def _cut(way: Way, jobs: list[Job]) -> Iterator[Batch]:
    start = 0
    while start < len(jobs):
        size = 1 if way is Way.LLM and jobs[start].attempts > _SUSPECT_AFTER_ATTEMPTS else _BATCH_SIZES[way]
        yield Batch(way, jobs[start : start + size])
        start += size

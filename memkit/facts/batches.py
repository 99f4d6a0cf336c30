"""Learns from one batch of queued messages: extract, reconcile, and commit it all at once."""

import logging
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from ..errors import DamagedMessage, EmbedderError, EmbedderMismatch, ExtractionError, LLMError, StorageError, describe
from ..forking import unforked
from ..llm import LanguageModel
from ..models.heads import PROBE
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

_COMMIT_ATTEMPTS = 20


class Way(Enum):
    LOCAL = auto()
    LLM = auto()
    SCREEN = auto()  # obey requests to forget now, and leave the rest of the message for the LLM


class Batch(NamedTuple):
    """Some of one user's messages, in order."""

    way: Way
    jobs: Sequence[Job]

    @property
    def user_key(self) -> str:
        return self.jobs[0].user_key


class Withdrawn(Exception):
    """Another worker finished some of the batch, or it was undone or erased. Rolls the transaction back."""


class BatchLearner:
    def __init__(
        self, database: Database, settings: Settings, encoder: Encoder, indexes: Indexes, llm: LanguageModel | None
    ) -> None:
        self._database = database
        self._settings = settings
        self._encoder = encoder
        self._indexes = indexes
        self._llm = llm

    def learn(self, batch: Batch, model: Model, claim: str | None = None) -> bool:
        """False if any message failed. A failing batch is halved until the message at fault stands alone.

        A `claim` is released with the commit that completes the batch, which saves a transaction.
        """
        try:
            self._commit(batch, self._extract(batch, model), model, claim)
        except Exception as error:
            if isinstance(error, Withdrawn | StorageError | EmbedderMismatch) and not isinstance(error, DamagedMessage):
                raise
            way, jobs = batch
            if len(jobs) > 1 and not _is_outage(error, model):
                first = self.learn(Batch(way, jobs[: len(jobs) // 2]), model)
                second = self.learn(Batch(way, jobs[len(jobs) // 2 :]), model, claim)
                return first and second
            logger.warning("could not learn from %d message(s), which stay queued: %s", len(jobs), describe(error))
            with self._database.write() as connection:
                users.lock(connection, batch.user_key)
                queue.fail(connection, jobs, describe(error))
            return False
        return True

    def _extract(self, batch: Batch, model: Model) -> Extraction:
        with self._database.read() as connection:
            utterances, frames = read_utterances(connection, batch.jobs)
        with unforked:  # it imports on first use, and a child would wait for ever on an import left half done
            found = local.extract(utterances, frames, model)
        if batch.way is Way.SCREEN:
            return Extraction([finding for finding in found.findings if isinstance(finding, ForgetRequest)])
        if batch.way is Way.LLM and self._llm and utterances:
            index, now = self._indexes.current(batch.user_key, model), self._settings.now().timestamp()
            found = with_llm.extract(utterances, found, index, model, self._llm, self._settings.llm_rules, now)
        found.frames = {number: frame for number, frame in found.frames.items() if frame != frames[number]}
        return found

    def _commit(self, batch: Batch, found: Extraction, model: Model, claim: str | None) -> None:
        """Reconcile outside the transaction, and start again if the user's facts changed meanwhile."""
        user_key = batch.user_key
        complete = queue.mark_screened if batch.way is Way.SCREEN else queue.finish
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
                if not complete(connection, batch.jobs):
                    raise Withdrawn
                if outcome.tombstones:  # even with no fact to hide, they void what others have reconciled
                    user = users.next_version(connection, user)
                    tombstones.add(connection, user_key, outcome.tombstones)
                facts.save(connection, user, added=outcome.added.values(), changed=outcome.changed.values())
                for number, frame in found.frames.items():
                    sessions.set_frame(connection, user_key, number, frame)
                if found.rejected:
                    info.add(connection, "rejected", Counter(found.rejected))
                if claim:
                    queue.release(connection, user_key, claim)
                return
        raise ExtractionError("the user's facts kept changing during extraction")


def _is_outage(error: Exception, model: Model) -> bool:
    """Whether any message would have failed, so that halving would only multiply the calls."""
    if isinstance(error, EmbedderError):
        try:
            model.embedder.encode([PROBE])
        except EmbedderError:
            return True
    return isinstance(error, LLMError)

"""Work that spans both tiers and stays off the request path: learning, LLM summaries and sweeping."""

import logging
import math
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple

from .background import Worker
from .errors import EmbedderError, LLMError, MemkitError, describe
from .forking import ForkAware
from .llm import LanguageModel
from .recall.tier import LongTermMemory
from .session.summaries import Summaries
from .settings import Settings
from .storage import queue, scrubbing, sessions, tombstones
from .storage.database import Database

if TYPE_CHECKING:
    from apscheduler.schedulers.background import BackgroundScheduler

logger = logging.getLogger("memkit")

_PURGE_BATCH = 200
Stopped = Callable[[], bool]


class SweepReport(NamedTuple):
    """What one sweep deleted."""

    sessions: int
    messages: int
    facts: int  # expired, or forgotten more than a day ago
    held: int  # expired sessions that stay until their messages have been learned from


class Upkeep(ForkAware):
    def __init__(
        self,
        database: Database,
        settings: Settings,
        summaries: Summaries,
        memory: LongTermMemory,
        llm: LanguageModel | None,
    ) -> None:
        self._database = database
        self._settings = settings
        self._summaries = summaries
        self._memory = memory
        self._llm = llm
        self._sweeper: tuple[BackgroundScheduler, Worker] | None = None
        self.watch_forks()

    def work(self, stopped: Stopped) -> bool:
        """One background pass. True while failed messages wait to be tried again."""
        self._memory.learner.work(stopped)
        try:
            self._write_prose(stopped)
        except LLMError as error:  # the next prompt of that session asks again
            logger.warning("the LLM did not write a summary, so the extractive one stands: %s", error)
        self._memory.sync(stopped)
        with self._database.read() as connection:
            return bool(queue.users_waiting(connection, math.inf))

    def flush(self) -> None:
        self._memory.learner.flush()
        self._memory.sync()
        self._write_prose(lambda: False)

    def sweep(self, stopped: Stopped = lambda: False) -> SweepReport:
        """Learn, then delete. If learning fails, what needs no learning is still deleted before the error is raised."""
        unable = None
        try:
            self._memory.learner.finish(stopped)
        except EmbedderError as error:  # perhaps only the application has the model
            unable = error
        finally:
            report = self._purge(stopped)
        self._memory.sync(stopped)
        if unable and report.held:
            raise unable
        if unable:
            logger.warning("the sweep left queued messages of live sessions to the application: %s", unable)
        return report

    def purge_user(self, user_key: str) -> None:
        """Delete one user's retired sessions now, once they have been learned from."""
        try:
            self._memory.learner.catch_up(user_key)
        finally:
            with self._database.write() as connection:
                sessions.purge(connection, 0.0, _PURGE_BATCH, user_key)
            scrubbing.scrub(self._database)

    def start_sweeper(self, every: timedelta, on_sweep: Callable[[SweepReport], object] | None) -> None:
        from apscheduler.executors.debug import DebugExecutor
        from apscheduler.schedulers.background import BackgroundScheduler

        def sweep(stopped: Stopped) -> bool:
            try:
                report = self.sweep(stopped)
            except MemkitError as error:
                logger.warning("the sweep failed, and will be tried again: %s", describe(error))
            else:
                if on_sweep:
                    on_sweep(report)
            return False

        # The scheduler only wakes a worker. Its own thread pool would keep a script alive until a long sweep ended.
        worker = Worker(sweep)
        scheduler = BackgroundScheduler(timezone=UTC, executors={"default": DebugExecutor()})
        timing = {"seconds": every.total_seconds(), "next_run_time": datetime.now(UTC), "misfire_grace_time": None}
        scheduler.add_job(worker.wake, "interval", **timing)
        self.stop_sweeper()
        self._sweeper = scheduler, worker
        scheduler.start()

    def stop_sweeper(self) -> None:
        sweeper, self._sweeper = self._sweeper, None
        if sweeper:
            scheduler, worker = sweeper
            scheduler.shutdown()
            worker.stop()

    def after_fork(self) -> None:
        self._sweeper = None  # the parent's goes on sweeping

    def _purge(self, stopped: Stopped) -> SweepReport:
        now = self._settings.now().timestamp()
        purged = messages = 0
        while not stopped():
            started = time.monotonic()
            with self._database.write() as connection:
                batch, batch_messages = sessions.purge(connection, now, _PURGE_BATCH)
            purged, messages = purged + batch, messages + batch_messages
            if not batch:
                break
            if batch == _PURGE_BATCH:
                time.sleep(min(time.monotonic() - started, 0.1))  # gives other processes' writers their turn
        facts = self._memory.catalogue.purge()
        while not stopped():
            with self._database.write() as connection:
                if tombstones.purge(connection, _PURGE_BATCH) < _PURGE_BATCH:
                    break
        with self._database.read() as connection:
            held = sessions.count_held(connection, now)
        scrubbing.scrub(self._database)
        return SweepReport(purged, messages, facts, held)

    def _write_prose(self, stopped: Stopped) -> None:
        if self._llm is None:
            return
        with self._database.read() as connection:
            waiting = sessions.awaiting_prose(connection, self._settings.now().timestamp())
        failure = None
        for session in waiting:
            try:
                if not stopped():
                    self._summaries.write_prose(self._llm, session.user_key, session.session)
            except LLMError as error:  # it may be this session's alone
                failure = error
        if failure:
            raise failure

"""The thread that does deferred work. The work itself is recorded in SQL, so stopping at any point loses none."""

import atexit
import logging
import threading
from collections.abc import Callable

from .errors import describe
from .forking import ForkAware

logger = logging.getLogger("memkit")

_GATHER_SECONDS = 0.1  # lets a burst of messages become one batch
_RETRY_SECONDS = 5.0
_EXIT_SECONDS = 3.0


class Worker(ForkAware):
    """Calls `work(stopped)` soon after each `wake`, and again while it reports more to do.

    The thread lives only while there is work, so an idle manager holds none.
    """

    def __init__(self, work: Callable[[Callable[[], bool]], bool]) -> None:
        self._work = work
        self.after_fork()
        self.watch_forks()

    def after_fork(self) -> None:
        self._lock = threading.Lock()
        self._woken = threading.Event()
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None

    def wake(self) -> None:
        with self._lock:
            self._woken.set()
            if self._thread is not None or self._stopped.is_set():
                return
            thread = threading.Thread(target=self._run, name="memkit-worker", daemon=True)
            try:
                thread.start()
            except RuntimeError as error:  # the caller's write is committed, so it must not see a failure
                logger.warning("background work is put off: %s", error)
            else:
                self._thread = thread
                atexit.register(self._stop_at_exit)

    def stop(self, timeout: float | None = None) -> None:
        with self._lock:
            self._stopped.set()
            self._woken.set()
            thread = self._thread
        if thread:
            thread.join(timeout)
        if timeout is None:
            atexit.unregister(self._stop_at_exit)

    def _stop_at_exit(self) -> None:
        # A daemon thread that is inside native code when the interpreter ends can abort the process.
        self.stop(_EXIT_SECONDS)

    def _run(self) -> None:
        while not self._stopped.wait(_GATHER_SECONDS):
            self._woken.clear()
            try:
                more = self._work(self._stopped.is_set)
            except Exception as error:
                logger.warning("background work failed, and will be tried again: %s", describe(error))
                more = True
            if self._stopped.is_set():  # the wake that came with it may have been cleared above
                return
            if not self._woken.wait(_RETRY_SECONDS) and not more:
                with self._lock:
                    if not self._woken.is_set():
                        atexit.unregister(self._stop_at_exit)
                        self._thread = None
                        return

"""Makes `os.fork` safe after first use, as under gunicorn's `--preload`.

A child inherits neither threads nor SQLite's file locks, only the belief that it has them. So a fork
waits until no thread is inside a database or model call, and objects drop such state on either side.
"""

import os
import threading
import weakref
from importlib import import_module


class ForkAware:
    """Subclasses call `watch_forks` once they are fully built."""

    def watch_forks(self) -> None:
        with unforked:
            _watchers.add(self)

    def before_fork(self) -> None:
        """Runs in the parent, while no thread is inside `unforked`."""

    def after_fork(self) -> None:
        """Runs in the child."""


class _Gate:
    """Any number of threads may be inside, re-entrantly; a fork waits for all of them to leave."""

    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._depths: dict[int, int] = {}
        self._forks: set[int] = set()

    def __enter__(self) -> None:
        thread = threading.get_ident()
        with self._changed:
            while self._forks and thread not in self._depths:
                self._changed.wait()
            self._depths[thread] = self._depths.get(thread, 0) + 1

    def __exit__(self, *_: object) -> None:
        thread = threading.get_ident()
        with self._changed:
            if (depth := self._depths.pop(thread, 1)) > 1:
                self._depths[thread] = depth - 1
            elif self._forks:
                self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            # A thread may fork from inside, as an embedder with a process pool does. Two must not wait for each other.
            self._forks.add(threading.get_ident())
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._depths.keys() <= self._forks)
        for watcher in list(_watchers):
            watcher.before_fork()

    def reopen_in_parent(self) -> None:
        with self._changed:
            self._forks.discard(threading.get_ident())
            self._changed.notify_all()

    def reopen_in_child(self) -> None:
        self._reset()
        for watcher in list(_watchers):
            watcher.after_fork()


_watchers: weakref.WeakSet[ForkAware] = weakref.WeakSet()
unforked = _Gate()

if hasattr(os, "register_at_fork"):  # Windows does not fork
    # The hook registered last runs first. These modules' hooks take locks that a thread inside the gate may need in
    # order to leave it, so they must run after ours.
    for _module in ("logging", "concurrent.futures.thread", "filelock"):
        import_module(_module)
    os.register_at_fork(
        before=unforked.close, after_in_parent=unforked.reopen_in_parent, after_in_child=unforked.reopen_in_child
    )

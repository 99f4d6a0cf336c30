"""One process serves many users, under a low limit on open files."""

import resource
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import psutil

from memkit import MemoryManager

from . import people

MAX_OPEN_FILES = 1_024
MAX_MEGABYTES = 600
_THREADS = 3


def run(db: str, users: int) -> dict[str, Any]:
    """Every user teaches a fact. Then each comes back in a new session, and asks for it."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (MAX_OPEN_FILES, MAX_OPEN_FILES))
    names = [people.name(number) for number in range(users)]
    process, started = psutil.Process(), time.monotonic()

    def teach(user: str) -> int:
        memory.append(people.statement(user, 0), user_id=user, session_id="first")
        return int(process.num_fds())

    def ask(user: str) -> tuple[bool, int, int]:
        facts = memory.build_prompt("What is my dog called?", user_id=user, session_id="second").facts
        return any(user in fact.text for fact in facts), people.foreign(facts, user), process.num_fds()

    with MemoryManager(db) as memory, ThreadPoolExecutor(_THREADS) as pool:
        open_files = max(pool.map(teach, names))
        own, foreign, files = zip(*pool.map(ask, names), strict=True)
    recalled, crossed, open_files = sum(own), sum(foreign), max(open_files, *files)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return {
        "Users": users,
        "Recalled their fact": recalled,
        "Facts crossed": crossed,
        "Most open files": open_files,
        "Peak MB": megabytes,
        "Seconds": time.monotonic() - started,
        "Passed": recalled == users and not crossed and megabytes < MAX_MEGABYTES,
    }

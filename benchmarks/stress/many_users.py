"""One process serves many users, under a low limit on open files."""

import resource
import sys
import time
from typing import Any

import psutil

from memkit import MemoryManager

from . import people

MAX_OPEN_FILES = 1_024
MAX_MEGABYTES = 600


def run(db: str, users: int) -> dict[str, Any]:
    """Every user teaches a fact. Then each comes back in a new session, and asks for it."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (MAX_OPEN_FILES, MAX_OPEN_FILES))
    names = [people.name(number) for number in range(users)]
    process, started = psutil.Process(), time.monotonic()
    open_files = recalled = crossed = 0
    with MemoryManager(db) as memory:
        for user in names:
            memory.append(people.statement(user, 0), user_id=user, session_id="first")
            open_files = max(open_files, process.num_fds())
        memory.flush()
        for user in names:
            facts = memory.build_prompt("What is my dog called?", user_id=user, session_id="second").facts
            recalled += any(user in fact.text for fact in facts)
            crossed += people.foreign(facts, user)
            open_files = max(open_files, process.num_fds())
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

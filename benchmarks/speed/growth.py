"""What grows with size, and what must not."""

import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from multiprocessing import get_context
from pathlib import Path
from statistics import median_low
from typing import Any

from memkit import MemkitError, MemoryManager
from memkit.bench.scoring import latency, timed
from memkit.bench.subject import Memkit

from .against_peers import cases
from .plan import Measured, Plan, Target, at_most
from .stores import USER, conversation, copy_user, new_store, questions, warm_manager

_SESSIONS_PER_USER = 20
_WRITER_PAUSE_SECONDS = 0.01


def timings(seconds: Sequence[float]) -> dict[str, Any]:
    figures = latency(seconds)
    return {"Median ms": figures["median_ms"], "p99 ms": figures["p99_ms"]}


def session(plan: Plan) -> Measured:
    rows = []
    for size in plan.messages:
        with new_store(100) as path, warm_manager(path) as memory:
            memory.append(conversation(size), user_id=USER, session_id="chat", learn=False)
            rows.append({"Messages": size} | _first_and_warm(memory, plan))
    return Measured("`build_prompt` by the session's length", rows, [_growth(rows, "Messages", 0, 1.3)])


def users(plan: Plan) -> Measured:
    rows = []
    for size in plan.users:
        with new_store(10) as path:
            copy_user(path, size)
            with warm_manager(path) as memory:
                row = {"Users": size} | _first_and_warm(memory, plan)
                others = [f"user{n}" for n in range(1, size, max(1, size // plan.calls))]
                rows.append(row | {"Uncached user, median ms": timings(_prompts(memory, others))["Median ms"]})
    return Measured("`build_prompt` by the number of users, with 10 facts each", rows, [_growth(rows, "Users", 0, 1.3)])


def facts(plan: Plan) -> Measured:
    rows = []
    for size in plan.facts:
        with new_store(size) as path, warm_manager(path) as memory:
            rows.append({"Facts": size} | _first_and_warm(memory, plan))
    return Measured("`build_prompt` by one user's facts", rows, [_growth(rows, "Facts", -2, 2)])


def disk(plan: Plan) -> Measured:
    source, chosen = cases(plan)
    with new_store() as path, closing(Memkit(path.parent)) as system:
        empty = system.memory.status().bytes
        for n, case in enumerate(chosen):
            system.learn(f"u{n}", case)
        full = system.memory.status()
    each = (full.bytes - empty) / full.facts
    row = {"Facts": full.facts, "Empty store, bytes": empty, "Store, bytes": full.bytes, "Bytes a fact": round(each)}
    return Measured(
        f"Disk, after learning and sweeping {source}", [row], [at_most("Disk a fact", each / 1e3, 4, " KB")]
    )


def sweep(plan: Plan) -> Measured:
    rows = [_sweep(size) for size in plan.expired]
    small, large = rows[0], rows[-1]
    linear = f"Sweep, time a session: {large['Sessions']:,} over {small['Sessions']:,}"
    targets = [
        at_most(linear, large["µs a session"] / small["µs a session"], 1.5),
        at_most("Sweep, a concurrent writer's p99", large["Writer's p99 ms"], 100, " ms"),
    ]
    return Measured("Sweeping expired sessions while another process writes", rows, targets)


def _prompts(memory: MemoryManager, user_ids: Sequence[str]) -> list[float]:
    asked: Iterable[tuple[str, str]] = zip(user_ids, questions(len(user_ids)), strict=True)
    return [timed(memory.build_prompt, text, user_id=user_id, session_id="chat")[1] for user_id, text in asked]


def _first_and_warm(memory: MemoryManager, plan: Plan) -> dict[str, Any]:
    first, *warm = _prompts(memory, [USER] * (plan.calls + 1))
    if not median_low(len(memory.build_prompt(text, user_id=USER, session_id="chat").facts) for text in questions(10)):
        raise MemkitError("half of the timed prompts held no fact, so their median would mean nothing")
    return {"First call ms": first * 1000} | timings(warm)


def _growth(rows: Sequence[dict[str, Any]], size: str, base: int, bound: float) -> Target:
    small, large = rows[base], rows[-1]
    what = f"`build_prompt`, {large[size]:,} {size.lower()} over {small[size]:,}"
    return at_most(what, large["Median ms"] / small["Median ms"], bound)


def _sweep(size: int) -> dict[str, Any]:
    long_ago = datetime.now(UTC) - timedelta(days=2)
    with new_store() as path:
        with MemoryManager(path, clock=lambda: long_ago, session_ttl=timedelta(days=1)) as memory:
            for n in range(_SESSIONS_PER_USER):
                memory.append(conversation(4), user_id=USER, session_id=f"s{n}", learn=False)
        copy_user(path, size // _SESSIONS_PER_USER)
        signal = path.with_name("writing")
        with MemoryManager(path) as memory, ProcessPoolExecutor(1, get_context("spawn")) as pool:
            writer = pool.submit(_write_while_signalled, path, signal)
            while not (signal.exists() or writer.done()):
                time.sleep(_WRITER_PAUSE_SECONDS)
            try:
                swept, seconds = timed(memory.sweep)
            finally:
                signal.unlink(missing_ok=True)
            writes = writer.result()
    return {
        "Sessions": swept.sessions,
        "Seconds": seconds,
        "µs a session": seconds / swept.sessions * 1e6,
        "Writes": len(writes),
        "Writer's p99 ms": latency(writes)["p99_ms"],
        "Slowest write ms": max(writes) * 1000,
    }


def _write_while_signalled(path: Path, signal: Path) -> list[float]:
    """Creates the file `signal` once it is warm, and writes until that is deleted."""
    with MemoryManager(path) as memory:

        def write() -> float:
            return timed(memory.append, conversation(2), user_id="writer", session_id="live", learn=False)[1]

        write()
        signal.touch()
        seconds = [write()]
        while signal.exists():
            time.sleep(_WRITER_PAUSE_SECONDS)
            seconds.append(write())
    return seconds

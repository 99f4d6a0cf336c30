"""What grows with size, and what must not."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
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

_CALLS_IN_A_ROW = 20
_SESSIONS_PER_USER = 20
_WRITER_PAUSE_SECONDS = 0.01


def timings(seconds: Sequence[float]) -> dict[str, Any]:
    figures = latency(seconds)
    return {"Median ms": figures["median_ms"], "p99 ms": figures["p99_ms"]}


def session(plan: Plan) -> Measured:
    with ExitStack() as stack:
        managers = {size: _open(stack, stack.enter_context(new_store(100))) for size in plan.messages}
        for size, memory in managers.items():
            memory.append(conversation(size), user_id=USER, session_id="chat", learn=False)
        rows = _first_and_warm("Messages", managers, plan)
    return Measured("`build_prompt` by the session's length", rows, [_growth(rows, "Messages", 0, 1.3)])


def users(plan: Plan) -> Measured:
    with ExitStack() as stack:
        managers = {}
        for size in plan.users:
            path = stack.enter_context(new_store(10))
            copy_user(path, size)
            managers[size] = _open(stack, path)
        rows = _first_and_warm("Users", managers, plan)
        for row, (size, memory) in zip(rows, managers.items(), strict=True):
            others = [f"user{n}" for n in range(1, size, max(1, size // plan.calls))]
            seconds = [_prompt(memory, text, user) for user, text in zip(others, questions(len(others)), strict=True)]
            row["Uncached user, median ms"] = timings(seconds)["Median ms"]
    return Measured("`build_prompt` by the number of users, with 10 facts each", rows, [_growth(rows, "Users", 0, 1.3)])


def facts(plan: Plan) -> Measured:
    with ExitStack() as stack:
        managers = {size: _open(stack, stack.enter_context(new_store(size))) for size in plan.facts}
        rows = _first_and_warm("Facts", managers, plan)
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


def _open(stack: ExitStack, path: Path) -> MemoryManager:
    return stack.enter_context(warm_manager(path))


def _prompt(memory: MemoryManager, text: str, user_id: str = USER) -> float:
    return timed(memory.build_prompt, text, user_id=user_id, session_id="chat")[1]


def _first_and_warm(label: str, managers: Mapping[int, MemoryManager], plan: Plan) -> list[dict[str, Any]]:
    """The sizes take turns, so that a slow spell of the machine falls on all of them."""
    asked = questions(plan.calls + 1)
    seconds: dict[int, list[float]] = {size: [] for size in managers}
    for start in range(0, len(asked), _CALLS_IN_A_ROW):
        for size, memory in managers.items():
            seconds[size] += [_prompt(memory, text) for text in asked[start : start + _CALLS_IN_A_ROW]]
    for memory in managers.values():
        if not median_low(len(memory.build_prompt(text, user_id=USER, session_id="chat").facts) for text in asked[:10]):
            raise MemkitError("half of the timed prompts held no fact, so their median would mean nothing")
    return [{label: size, "First call ms": first * 1000} | timings(warm) for size, (first, *warm) in seconds.items()]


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

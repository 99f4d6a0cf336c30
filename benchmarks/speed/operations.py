"""The other things that people wait for, and what a turn costs in tokens."""

import asyncio
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import mean, median
from typing import Any

from memkit import MemoryManager
from memkit.bench.scoring import timed

from .growth import timings
from .plan import Measured, Plan, at_most
from .stores import USER, conversation, copy_user, new_store, questions, statements, warm_manager

_REPLY = "I see. Tell me more about that, and I will keep it in mind."
_CONCURRENT_CALLS = 16
_MODEL_LIBRARIES = {"onnxruntime", "tokenizers", "torch"}


def record(plan: Plan) -> Measured:
    building, recording = [], []
    with new_store(100) as path, warm_manager(path) as memory:
        for question in questions(plan.calls):
            prompt, seconds = timed(memory.build_prompt, question, user_id=USER, session_id="chat")
            building.append(seconds)
            recording.append(timed(memory.record, prompt, _REPLY)[1])
            memory.flush()  # stands for the time in which the user reads and types
    rows = [{"Call": "`build_prompt`"} | timings(building), {"Call": "`record`"} | timings(recording)]
    target = at_most("`record` over `build_prompt`", median(recording) / median(building), 0.5)
    return Measured("The turns of one conversation", rows, [target])


def asynchronous(plan: Plan) -> Measured:
    rows = []
    for size in (plan.facts[0], plan.facts[-1]):
        with new_store(size) as path, warm_manager(path) as memory:
            rows.append({"Facts": size} | asyncio.run(_await_turns(memory, questions(plan.calls))))
    return Measured("Async calls", rows)


def cli(plan: Plan) -> Measured:
    commands = {
        "users": ["users"],
        "facts list": ["facts", "list", "--user", USER],
        "facts search": ["facts", "search", questions(1)[0], "--user", USER],
        "prompt": ["prompt", questions(1)[0], "--user", USER],
    }
    rows: list[dict[str, Any]] = [{"Command": f"`memkit {name}`"} for name in ("--help", *commands)]
    for size in (plan.facts[0], plan.facts[-1]):
        with new_store(size) as path:
            runs = [["--help"], *([*arguments, "--db", str(path)] for arguments in commands.values())]
            for row, arguments in zip(rows, runs, strict=True):
                seconds = median(timed(_python, "-m", "memkit", *arguments)[1] for _ in range(plan.launches))
                row[f"Seconds, {size:,} facts"] = seconds
    imports = _python("-X", "importtime", "-m", "memkit", "--help").splitlines()
    loaded = _MODEL_LIBRARIES & {line.rpartition("|")[2].strip() for line in imports}
    return Measured("The command line", rows, [at_most("Model libraries that `--help` loads", len(loaded), 0, "")])


def export(plan: Plan) -> Measured:
    rows = []
    for row, memory, file in _small_and_large(plan.exported):
        row["One user, seconds"] = timed(memory.export, file, user_id=USER)[1]
        row["Everyone, seconds"] = timed(memory.export, file)[1]
        rows.append(row | {"File, MB": file.stat().st_size / 1e6})
    return Measured("Export", rows)


def import_(plan: Plan) -> Measured:
    rows = []
    for row, memory, file in _small_and_large(plan.exported):
        memory.export(file)
        with new_store() as path, warm_manager(path) as empty:
            row["Seconds"] = timed(empty.import_, file)[1]
            row["Then a first prompt, seconds"] = timed(
                empty.build_prompt, questions(1)[0], user_id=USER, session_id="new"
            )[1]
            rows.append(row | {"The same file again, seconds": timed(empty.import_, file)[1]})
    return Measured("Importing an export into a new store", rows)


def erase(plan: Plan) -> Measured:
    rows = [row | {"Seconds": timed(memory.erase, user_id=USER)[1]} for row, memory, _ in _small_and_large(plan.users)]
    return Measured("Erasing one user", rows)


def tokens(plan: Plan) -> Measured:
    """Replies are as long as a chat model's. Nothing is learned, so that only the strategies differ."""
    rows, said = [], statements(plan.turns)
    for strategy in ("full", "window", "summary"):
        sent = []
        with new_store() as path, MemoryManager(path, strategy=strategy) as memory:
            for message in said:
                prompt = memory.build_prompt(message, user_id=USER, session_id="chat")
                memory.record(prompt, " ".join([_REPLY] * 5), learn=False)
                sent.append(prompt.tokens.total)
        rows.append({"Strategy": strategy, "Mean": round(mean(sent)), "Most": max(sent), "series": sent})
    return Measured(f"Tokens sent in each of {plan.turns} turns", rows)


async def _await_turns(memory: MemoryManager, asked: list[str]) -> dict[str, Any]:
    memory.build_prompt(asked[0], user_id=USER, session_id="new")
    blocking = [timed(memory.build_prompt, text, user_id=USER, session_id="new")[1] for text in asked]
    building, recording, prompts = list[float](), list[float](), []
    for text in asked:
        with _stopwatch(building):
            prompts.append(await memory.abuild_prompt(text, user_id=USER, session_id="new"))
    together: list[float] = []
    for start in range(0, len(asked), _CONCURRENT_CALLS):
        with _stopwatch(together):
            batch = asked[start : start + _CONCURRENT_CALLS]
            await asyncio.gather(*(memory.abuild_prompt(text, user_id=USER, session_id="new") for text in batch))
    for prompt in prompts:
        with _stopwatch(recording):
            await memory.arecord(prompt, _REPLY)
        await memory.aflush()
    return {
        "`build_prompt` ms": median(blocking) * 1000,
        "`abuild_prompt` ms": median(building) * 1000,
        "`arecord` ms": median(recording) * 1000,
        f"Prompts a second, {_CONCURRENT_CALLS} at once": round(len(asked) / sum(together)),
    }


@contextmanager
def _stopwatch(seconds: list[float]) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds.append(time.perf_counter() - start)


def _small_and_large(sizes: Sequence[int]) -> Iterator[tuple[dict[str, Any], MemoryManager, Path]]:
    """Stores whose users have 10 facts and 10 messages each: their size, a manager, and a name for a file."""
    for size in (sizes[0], sizes[-1]):
        with new_store(10) as path:
            with MemoryManager(path) as memory:
                memory.append(conversation(10), user_id=USER, session_id="chat", learn=False)
            copy_user(path, size)
            with warm_manager(path) as memory:
                row = {"Users": size, "Facts": size * 10, "Messages": size * 10}
                yield row, memory, path.with_name("export.jsonl")


def _python(*arguments: str) -> str:
    """Runs to its end, and returns its standard error."""
    return subprocess.run([sys.executable, *arguments], check=True, capture_output=True, text=True).stderr

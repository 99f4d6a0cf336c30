"""Writers and sweepers share a store and its users, and are killed at random. Then the store is audited."""

import logging
import multiprocessing
import random
import signal
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, MutableSequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import product
from typing import Any, NamedTuple

from memkit import MemoryManager

from . import people

_CALL_MESSAGES = 20
_MESSAGES_PER_USER = 200
_PROMPT_EVERY = 5
_BRIEF_TTL = timedelta(seconds=1)
_SWEEP_EVERY = timedelta(seconds=5)
_CHATTER = ["Thanks!", "Go on.", "What time is it?", "Can you explain that again?", "Okay."]

Counts = MutableSequence[int]


class Call(NamedTuple):
    user: str
    session: str
    messages: list[dict[str, str]]
    states_fact: bool  # in its first message


@dataclass(frozen=True)
class Plan:
    writers: int
    sweepers: int
    messages: int
    kills: int
    seed: int

    @property
    def calls_each(self) -> int:
        return -(-self.messages // (_CALL_MESSAGES * self.writers))

    def call(self, writer: int, number: int) -> Call:
        """The same every time, so that a restarted writer repeats the call that was cut short."""
        generator = random.Random(f"{self.seed} {writer} {number}")
        user = people.name(generator.randrange(max(2, self.messages // _MESSAGES_PER_USER)))
        texts = generator.choices(_CHATTER, k=_CALL_MESSAGES)
        texts[1::2] = ["Certainly."] * (_CALL_MESSAGES // 2)
        if states_fact := generator.random() < 0.8:
            texts[0] = people.statement(user, generator.randrange(100))
        messages = [
            {"role": "assistant" if n % 2 else "user", "content": text, "id": f"{writer}.{number}.{n}"}
            for n, text in enumerate(texts)
        ]
        return Call(user, f"writer {writer}", messages, states_fact)

    def calls(self) -> Iterator[tuple[int, Call]]:
        for writer, number in product(range(self.writers), range(self.calls_each)):
            yield writer, self.call(writer, number)


def _is_brief(writer: int) -> bool:
    """Whether this writer's sessions expire during the run, so that only their facts can be audited."""
    return writer % 4 == 1


def run(db: str, plan: Plan) -> dict[str, Any]:
    # A fork server pays for the imports once, and never opens the store.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "memkit.manager", "memkit.models.onnx"])
    size = plan.writers + plan.sweepers
    # Shared without locks, which a killed process would never release. Each process has its own cell.
    progress: Any = context.RawArray("q", size)  # a writer's acknowledged calls, or the sessions that a sweeper deleted
    warnings: Any = context.RawArray("q", size)

    def start(slot: int) -> Any:
        role = _write if slot < plan.writers else _sweep
        process = context.Process(target=_serve, args=(role, db, plan, slot, progress, warnings), daemon=True)
        process.start()
        return process

    generator, started = random.Random(plan.seed), time.monotonic()
    moments = sorted(generator.uniform(0, 0.9 * plan.writers * plan.calls_each) for _ in range(plan.kills))
    processes, killed = [start(slot) for slot in range(size)], 0
    try:
        while any(process.is_alive() for process in processes[: plan.writers]):
            time.sleep(0.01)
            if killed < plan.kills and sum(progress[: plan.writers]) > moments[killed]:
                slot = generator.randrange(size)
                processes[slot].kill()
                processes[slot].join()
                if processes[slot].exitcode == -signal.SIGKILL:  # else it had ended by itself
                    processes[slot], killed = start(slot), killed + 1
    finally:
        errors = sum(process.exitcode not in (None, 0) for process in processes)
        for process in processes:
            process.kill()
            process.join()

    faults = audit(db, plan) | {"Errors raised": errors, "Warnings logged": sum(warnings)}
    return {
        "Writers": plan.writers,
        "Sweepers": plan.sweepers,
        "Messages": sum(progress[: plan.writers]) * _CALL_MESSAGES,
        "Kills": killed,
        "Sessions swept": sum(progress[plan.writers :]),
        **faults,
        "Seconds": time.monotonic() - started,
        "Passed": killed == plan.kills and not any(faults.values()),
    }


def audit(db: str, plan: Plan) -> dict[str, int]:
    """Compare the store with everything that the plan wrote."""
    transcripts = defaultdict[tuple[str, str], list[dict[str, str]]](list)
    stated = defaultdict[str, set[str]](set)
    for writer, call in plan.calls():
        stated[call.user] |= {call.messages[0]["id"]} if call.states_fact else set()
        if not _is_brief(writer):
            transcripts[call.user, call.session] += call.messages
    faults = dict.fromkeys(["Transcripts wrong", "Statements lost", "Facts doubled", "Facts crossed"], 0)
    with MemoryManager(db) as memory:
        memory.flush()
        for (user, session), messages in transcripts.items():
            faults["Transcripts wrong"] += memory.history(user_id=user, session_id=session) != messages
        for user, ids in stated.items():
            facts = memory.facts(user_id=user, include_replaced=True)
            cited = Counter(source for fact in facts for source in fact.sources)
            current = [fact.text for fact in facts if not fact.replaced_by]
            faults["Statements lost"] += len(ids - cited.keys())
            faults["Facts doubled"] += cited.total() - len(cited) + len(current) - len(set(current))
            faults["Facts crossed"] += people.foreign(facts, user)
    return faults


def _serve(role: Callable[..., None], db: str, plan: Plan, slot: int, progress: Counts, warnings: Counts) -> None:
    """An error that reaches a caller ends the process. One in a background thread is logged, and counted here."""

    def count(record: logging.LogRecord) -> bool:
        warnings[slot] += record.levelno >= logging.WARNING
        return True

    logging.getLogger("memkit").addFilter(count)
    with MemoryManager(db, session_ttl=_BRIEF_TTL if _is_brief(slot) else None) as memory:
        role(memory, plan, slot, progress)


def _write(memory: MemoryManager, plan: Plan, slot: int, progress: Counts) -> None:
    for number in range(progress[slot], plan.calls_each):
        user, session, messages, _ = plan.call(slot, number)
        memory.append(messages, user_id=user, session_id=session)
        progress[slot] = number + 1
        if number % _PROMPT_EVERY == 0:
            prompt = memory.build_prompt("What is my dog called?", user_id=user, session_id="asking")
            if people.foreign(prompt.facts, user):
                raise AssertionError("a prompt held another user's fact")


def _sweep(memory: MemoryManager, plan: Plan, slot: int, progress: Counts) -> None:
    while True:
        progress[slot] += memory.sweep().sessions
        time.sleep(_SWEEP_EVERY.total_seconds())

"""Turns a system's prompts into figures."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypedDict

import numpy as np

from ..tokens import TokenCounter
from .cases import Case, Question
from .systems import Injected, System
from .words import Keys, words

_RESAMPLES = 2_000

# Further figures, by name, for one question that needs memory. It is given the user's id, and is not timed.
Probe = Callable[[str, Case, Question, Injected], Mapping[str, float]]


class Estimate(TypedDict):
    """A mean over `n` questions, with its 95% bootstrap interval."""

    mean: float
    low: float
    high: float
    n: int


def estimate(values: Sequence[float]) -> Estimate | None:
    if not values:
        return None
    resampled = np.random.default_rng(0).choice(np.array(values, dtype=float), (_RESAMPLES, len(values)))
    low, high = np.percentile(resampled.mean(axis=1), [2.5, 97.5]).tolist()
    return Estimate(mean=round(float(np.mean(values)), 3), low=round(low, 3), high=round(high, 3), n=len(values))


def describe_estimate(figure: Estimate | None) -> str:
    return f"{figure['mean']:.2f} ({figure['low']:.2f}-{figure['high']:.2f})" if figure else "n/a"


def latency(seconds: Sequence[float]) -> dict[str, float | None]:
    median, p99 = (np.percentile(seconds, [50, 99]) * 1000).round(2).tolist() if seconds else (None, None)
    return {"median_ms": median, "p99_ms": p99}


def shown(messages: Mapping[str, Keys], injected: Injected) -> int:
    """How many of these messages are cited by memories that show enough of their key words."""
    in_prompt, found = words(injected.text), 0
    for message_id, keys in messages.items():
        texts = [item.text for item in injected.items if message_id in item.sources]
        found += bool(texts) and len(keys.words & in_prompt & words(" ".join(texts))) >= keys.needed
    return found


def recall(question: Question, injected: Injected, count: TokenCounter, budget: int | None) -> float:
    """The share of the evidence that is shown. A block over its budget earns nothing."""
    if budget is not None and count(injected.text) > budget:
        return 0.0
    return shown(question.evidence, injected) / len(question.evidence)


def is_stale(question: Question, injected: Injected) -> bool:
    """Whether something outdated is shown as if it still held."""
    return shown(question.outdated, injected._replace(items=[item for item in injected.items if item.current])) > 0


def score(
    system: System, cases: Iterable[Case], count: TokenCounter, budget: int | None, probe: Probe | None = None
) -> dict[str, Any]:
    """Learn each case once and ask its questions. A figure that the cases cannot give is None."""
    values: dict[str, list[float]] = defaultdict(list)
    by_kind: dict[str, list[float]] = defaultdict(list)
    probed: dict[str, list[float]] = defaultdict(list)
    users, turns, learning = 0, 0, 0.0
    for case in cases:
        user, said = f"u{users}", case.said()
        _, seconds = timed(system.learn, user, case)
        if users:  # the first case pays for loading the model
            turns, learning = turns + len(said), learning + seconds
        users += 1
        if length := sum(map(len, said)):
            values["kept"].append(sum(map(len, system.stored(user))) / length)
        # All are asked before any is scored or probed, so that neither disturbs the timings.
        answered = [(question, *timed(system.ask, user, question.text)) for question in case.questions]
        for question, injected, seconds in answered:
            if question.outdated:
                values["stale"].append(is_stale(question, injected))
            if not question.evidence:
                values["silence"].append(not injected.text)
                continue
            values["seconds"].append(seconds)
            values["tokens"].append(count(injected.text) if injected.text else 0)
            values["recall"].append(recall(question, injected, count, budget))
            by_kind[question.kind].append(values["recall"][-1])
            for name, value in (probe(user, case, question, injected) if probe else {}).items():
                probed[name].append(value)
    return {
        "users": users,
        "questions": len(values["recall"]),
        **{name: estimate(values[name]) for name in ("recall", "silence", "stale")},
        "tokens": round(float(np.mean(values["tokens"]))) if values["tokens"] else None,
        "kept": round(float(np.mean(values["kept"])), 2) if values["kept"] else None,
        **latency(values["seconds"]),
        "turns_per_s": round(turns / learning) if turns else None,
        "by_kind": {kind: estimate(found) for kind, found in sorted(by_kind.items())},
        **{name: estimate(found) for name, found in probed.items()},
    }


def timed(call: Callable[..., Any], *args: Any, **kwargs: Any) -> tuple[Any, float]:
    """A call's result, and the seconds it took."""
    start = time.perf_counter()
    result = call(*args, **kwargs)
    return result, time.perf_counter() - start

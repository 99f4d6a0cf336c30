"""What a run is asked to measure, and the shape of what each measurement returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict


@dataclass(frozen=True)
class Plan:
    """Sizes are listed from small to large."""

    peers: tuple[str, ...] = ("chroma", "mem0")
    data: Path | None = None
    conversations: int = 3  # of LoCoMo; the first loads the model, so learning is timed on the rest
    calls: int = 300
    launches: int = 3  # of each process; the median counts
    turns: int = 300
    messages: tuple[int, ...] = (100, 1_000, 10_000, 100_000)
    users: tuple[int, ...] = (10, 100, 1_000, 10_000)
    facts: tuple[int, ...] = (10, 100, 1_000, 10_000)
    exported: tuple[int, ...] = (10, 1_000)  # users
    expired: tuple[int, ...] = (10_000, 100_000)


QUICK: dict[str, Any] = {
    "calls": 20,
    "launches": 1,
    "turns": 100,
    "messages": (100, 1_000),
    "users": (10, 100),
    "facts": (10, 100),
    "exported": (10, 100),
    "expired": (200, 2_000),
}


class Target(TypedDict):
    what: str
    wanted: str
    value: float
    met: bool


@dataclass
class Measured:
    title: str
    rows: list[dict[str, Any]]
    targets: list[Target] = field(default_factory=list)


def at_least(what: str, value: float, bound: float, unit: str = "x") -> Target:
    return Target(what=what, wanted=f"≥ {bound:,g}{unit}", value=round(value, 2), met=value >= bound)


def at_most(what: str, value: float, bound: float, unit: str = "x") -> Target:
    return Target(what=what, wanted=f"≤ {bound:,g}{unit}", value=round(value, 2), met=value <= bound)

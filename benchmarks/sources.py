"""Finds and reads public data sets: their original files anywhere under a folder, or one `NAME.json.xz` for each."""

import json
import lzma
import random
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from memkit.errors import NotFound

_IMPERSONAL_CATEGORIES = ("reasoning", "math", "coding", "extraction", "stem")
_IMPERSONAL_INTENTS = (
    *("definition", "flip_coin", "calculator", "thank_you"),
    *("roll_dice", "goodbye", "measurement_conversion", "spelling"),
)


@cache
def read(data: Path, name: str) -> Any:
    packed = data / f"{name}.json.xz"
    return json.loads(lzma.decompress(packed.read_bytes())) if packed.exists() else _ORIGINALS[name](data)


def _find(data: Path, *patterns: str) -> list[Path]:
    """The files that match the first pattern that any does."""
    for pattern in patterns:
        if found := sorted(data.rglob(pattern)):
            return found
    raise NotFound(f"there is no {' or '.join(patterns)} under {data}; docs/benchmarks.md says where to get it")


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _json_lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


def _prefeval(data: Path) -> list[Any]:
    return [{"topic": path.stem, "items": _json(path)} for path in _find(data, "explicit_preference/*.json")]


def _xpersona(data: Path) -> list[Any]:
    paths = _find(data, "*_persona_split_test_human_annotated.json")
    return [{"language": path.name[:2].lower()} | chat for path in paths for chat in _json(path)]


def _impersonal(data: Path) -> list[str]:
    """Tasks, trivia and commands that need no memory, mixed 1 to 6 to 5."""
    tasks = _json_lines(_find(data, "mt_bench/question.jsonl")[0])
    trivia = _json_lines(_find(data, "NQ-open.dev.jsonl")[0])
    commands = _json(_find(data, "data_full.json", "data_small.json")[0])["test"]
    pools = {
        50: [task["turns"][0] for task in tasks if task["category"] in _IMPERSONAL_CATEGORIES],
        300: [item["question"] for item in trivia],
        250: [text for text, intent in commands if intent in _IMPERSONAL_INTENTS],
    }
    return [text for most, pool in pools.items() for text in random.Random(0).sample(pool, min(most, len(pool)))]


_ORIGINALS: dict[str, Callable[[Path], Any]] = {
    "locomo": lambda data: _json(_find(data, "locomo10.json")[0]),
    "longmemeval_s": lambda data: _json(_find(data, "longmemeval_s_cleaned.json", "longmemeval_s.json")[0]),
    "prefeval": _prefeval,
    "msc": lambda data: _json_lines(_find(data, "msc_personasummary/session_1/test.txt")[0]),
    "impersonal": _impersonal,
    "xpersona": _xpersona,
}

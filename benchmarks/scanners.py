"""Checks that the text scanners take linear time, on inputs built to make patterns backtrack.

python -m benchmarks.scanners
"""

import random
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime

from memkit.facts.extraction.clauses import clauses
from memkit.text.dates import periods, resolve_dates
from memkit.text.secrets import redact
from memkit.text.sentences import sentences, without_code

SCANNERS: dict[str, Callable[[str], object]] = {
    "sentences": lambda text: sentences(without_code(text)),
    "clauses": clauses,
    "dates": lambda text: periods(resolve_dates(text, datetime(2026, 1, 1, tzinfo=UTC))),
    "secrets": redact,
}
FRAGMENTS = [
    *["a", "A", "1", "-", ".", ",", ":", "=", "/", "@", "'", '"', "`", "_", "?", "。", "密码"],
    *(" ", "\n", "password ", "token", "pin ", " is ", "://", "last week ", "May ", " and I ", "sk-", "```"),
    "-----BEGIN PRIVATE KEY-----",
]
SMALL, LARGE = 10_000, 80_000
MOST_GROWTH = 3  # in time per character; a quadratic scanner would show 8


def seconds_per_char(scanner: Callable[[str], object], unit: str, size: int) -> float:
    text = "password 1 " + unit * (size // len(unit))
    started = time.process_time()
    scanner(text)
    return max(time.process_time() - started, size * 2e-7) / size  # anything quicker is noise


def main() -> None:
    chance = random.Random(0)
    units = FRAGMENTS + ["".join(chance.choices(FRAGMENTS, k=chance.randint(2, 4))) for _ in range(120)]
    linear = True
    for name, scanner in SCANNERS.items():
        scanner("yesterday")  # loads what it needs
        timed = [(seconds_per_char(scanner, u, LARGE), seconds_per_char(scanner, u, SMALL), u) for u in units]
        growth, unit = max((large / small, unit) for large, small, unit in timed)
        slowest, _, slowest_unit = max(timed)
        print(f"{name:10} growth {growth:.1f}x on {unit!r}; at worst {slowest * 1e6:.1f} s per MB, on {slowest_unit!r}")
        linear &= growth < MOST_GROWTH
    sys.exit(not linear)


if __name__ == "__main__":
    main()

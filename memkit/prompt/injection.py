"""Chooses the recalled facts that go into the memory block, and keeps the reason for each choice."""

import math
from collections.abc import Set

from ..recall.gate import Need
from ..recall.recaller import Candidate, Recalled
from ..storage.facts import Pin
from ..tokens import TokenCounter
from .blocks import fact_line, heading_line, memory_block
from .prompt import FactDecision

_STANDING_SHARE = 5  # automatic pins get one part in this many
_TOO_LARGE = "it does not fit memory_tokens"


def choose_facts(
    recalled: Recalled, in_window: Set[int], budget: int, count: TokenCounter
) -> tuple[list[Candidate], str, list[FactDecision]]:
    """The chosen candidates, their block, and a decision on every candidate."""
    chosen: list[Candidate] = []
    reasons: dict[str, str] = {}
    headings: set[str] = set()
    framing = count("")
    room, standing_room = budget, budget // _STANDING_SHARE
    too_long = math.inf  # once the block is full, this saves counting nearly every remaining candidate
    for candidate in recalled.candidates:
        row = candidate.row
        if not (row.pin or candidate.relevant):
            reasons[row.id] = "the message needs no memory" if recalled.need is Need.NOTHING else "not relevant enough"
        elif row.pin != Pin.MANUAL and in_window and any(source.seq in in_window for source in row.sources):
            reasons[row.id] = "its message is still in the window"
        elif room < 4 or (len(row.text) >= too_long and not row.pin):
            reasons[row.id] = _TOO_LARGE
        else:
            heading = heading_line(row)
            cost = count(fact_line(row) if heading in headings else f"{heading}\n{fact_line(row)}") - framing
            needed = cost if chosen else count(memory_block([row]))
            if needed > room:
                reasons[row.id] = _TOO_LARGE
                too_long = min(too_long, len(row.text) + (0 if heading in headings else len(heading)))
            elif row.pin == Pin.STANDING and not candidate.relevant and cost > standing_room:
                reasons[row.id] = "standing instructions have used their share"
            else:
                chosen.append(candidate)
                headings.add(heading)
                room -= needed
                standing_room -= cost if row.pin == Pin.STANDING else 0
    # A counter need not be additive, so the finished block is what decides.
    while (block := memory_block(candidate.row for candidate in chosen)) and count(block) > budget:
        reasons[chosen.pop().row.id] = _TOO_LARGE
    decisions = [
        FactDecision(
            row.id, row.text, score, row.id not in reasons, reasons.get(row.id, "pinned" if row.pin else "relevant")
        )
        for row, score, _ in recalled.candidates
    ]
    return chosen, block, decisions

"""The result of `build_prompt`."""

from collections import Counter
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from ..facts.fact import Fact
from ..messages import ChatMessage


class TokenCounts(BaseModel):
    """Tokens by block. They add up to `total`, which is never above `max_prompt_tokens`."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    system: int
    tools: int
    summary: int
    history: int
    context: int
    facts: int
    question: int
    total: int


class FactDecision(NamedTuple):
    """Why a candidate was or was not injected."""

    fact_id: str
    text: str
    score: float
    injected: bool
    reason: str


class Prompt(BaseModel):
    """What to send, and all that `record` needs afterwards. It survives `model_dump_json` and `model_validate_json`."""

    model_config = ConfigDict(defer_build=True, hide_input_in_errors=True)

    messages: list[Any]
    """Plain OpenAI chat dicts. The type is loose so that any SDK's signature accepts them."""
    facts: list[Fact]
    tokens: TokenCounts

    # What `record` relies on cannot be reassigned. `messages` is the caller's to change, and is never stored.
    turn_id: str = Field(frozen=True)
    user_id: str = Field(frozen=True)
    session_id: str = Field(frozen=True)
    question: ChatMessage | None = Field(frozen=True)
    """The user's own message, without anything injected. None when a stored turn is being continued."""
    erasures: int = Field(frozen=True)
    """How often the user had been erased when this was built."""

    query: str
    """The message, made to stand alone."""
    turns: int
    """Earlier turns that are in the prompt word for word."""
    notes: list[str]
    """What was summarized, dropped or mended."""
    decisions: list[FactDecision]
    degraded: bool
    """Whether memory is incomplete here: recall timed out, or messages still wait to be learned from."""

    def explain(self) -> str:
        """What was kept, dropped or withheld, and why."""
        blocks = ", ".join(f"{name} {count}" for name, count in self.tokens if count and name != "total")
        lines = [
            f"{self.tokens.total} tokens: {blocks}",
            f"{self.turns} earlier turn(s) kept word for word",
            *self.notes,
        ]
        shown = Counter[str]()
        for decision in self.decisions:
            shown[decision.reason] += 1
            if decision.injected or shown[decision.reason] <= 5:
                verdict = "injected" if decision.injected else "withheld"
                lines.append(f"{verdict} ({decision.reason}; score {decision.score:.2f}): {decision.text!r}")
        for reason in dict.fromkeys(d.reason for d in self.decisions if not d.injected and shown[d.reason] > 5):
            lines.append(f"withheld ({reason}): {shown[reason] - 5} more")
        return "\n".join(lines)

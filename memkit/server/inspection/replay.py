"""A session as prompts see it. Prompts are not stored, so their sizes come from replaying the transcript."""

from collections.abc import Iterator
from datetime import UTC, datetime

from pydantic import BaseModel

from ...errors import NotFound
from ...limits import check_id
from ...manager import MemoryManager
from ...prompt.counting import Meter
from ...prompt.history import History, Tail, Turn
from ...storage import sessions, users
from ...storage.sessions import SessionRow
from .dry_run import UnsavedSummaries
from .lab import readable

_SHOWN_CHARS = 2_000


class Said(BaseModel):
    id: str
    role: str
    name: str | None
    text: str
    """The start of it, if it is long."""


class TurnView(BaseModel):
    said_at: datetime
    messages: list[Said]
    in_window: bool
    """Whether the next prompt would have it word for word."""
    tokens: int
    """The summary, window and question of this turn's prompt."""
    tokens_if_resent: int
    """Every earlier turn, and the question."""


class SessionView(BaseModel):
    expires_at: datetime | None
    strategy: str
    summary: str
    """The block as the next prompt would have it."""
    turns: list[TurnView]


def view_session(memory: MemoryManager, user_id: str, session_id: str) -> SessionView:
    settings, summaries = memory.settings, UnsavedSummaries(memory)
    meter = Meter(settings.count_tokens, settings.media_tokens)
    history = History(settings, summaries, meter)
    unlimited = settings.model_copy(update={"strategy": "full", "max_prompt_tokens": sessions.END})
    with memory._database.read() as connection:
        key, now = users.key_of(user_id), settings.now().timestamp()
        session = sessions.find_live(connection, key, check_id("session_id", session_id), now)
        if session is None:
            raise NotFound("this user has no live session with that session_id")
        tail = history.read(connection, session, continuing=False)
        turns = History(unlimited, summaries, meter).read(connection, session, continuing=False).turns
    window = history.window(tail, settings.max_prompt_tokens, settings.max_prompt_tokens)
    kept = {turn.seq for turn in window.turns}
    views = [
        TurnView(
            said_at=datetime.fromisoformat(turn.rows[0].said_at),
            messages=[_said(row) for row in turn.rows],
            in_window=turn.seq in kept,
            tokens=tokens,
            tokens_if_resent=tokens_if_resent,
        )
        for turn, (tokens, tokens_if_resent) in zip(turns, _replay(memory, meter, session, turns), strict=True)
    ]
    expires_at = None if session.expires_at is None else datetime.fromtimestamp(session.expires_at, UTC)
    return SessionView(expires_at=expires_at, strategy=settings.strategy, summary=window.summary, turns=views)


def _replay(memory: MemoryManager, meter: Meter, session: SessionRow, turns: list[Turn]) -> Iterator[tuple[int, int]]:
    """Each turn's tokens as memkit would send it, and with everything before it."""
    summaries, budget = UnsavedSummaries(memory), memory.settings.max_prompt_tokens
    history = History(memory.settings, summaries, meter)
    tail = Tail(session._replace(notes="[]", notes_through=0, prose="", prose_through=0))
    everything = 0
    for turn in turns:
        question = meter.messages(turn.messages[:1])
        window = history.window(tail, max(0, budget - question), budget)
        summary = meter.text(window.summary) - meter.text("")  # it rides on another message, so it has no framing
        yield summary + sum(kept.tokens for kept in window.turns) + question, everything + question
        everything += turn.tokens
        if latest := summaries.latest:
            tail = Tail(latest, [earlier for earlier in tail.turns if earlier.seq > latest.notes_through])
        tail.turns.append(turn)


def _said(row: sessions.MessageRow) -> Said:
    text = readable(row.message)
    shown = text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}…"
    return Said(id=row.source, role=row.message["role"], name=row.message.get("name"), text=shown)

"""Chooses the earlier turns that a prompt keeps, and summarizes the rest."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection

from ..messages import SYSTEM_ROLES, ChatMessage, starts_turn, text_of
from ..session.summaries import Summaries
from ..settings import Settings
from ..storage import sessions, tombstones
from ..storage.sessions import MessageRow, SessionRow
from ..storage.tombstones import Tombstone
from .blocks import summary_block
from .counting import Meter
from .mending import mend_turn, shortened

_SHORTENED_SIZES = (32_000, 8_000, 2_000, 500, 120)


@dataclass(frozen=True)
class Turn:
    rows: list[MessageRow]
    messages: list[ChatMessage]  # mended
    tokens: int
    whole: bool = True


@dataclass
class Tail:
    """The end of a transcript: no more of it than a prompt could hold."""

    session: SessionRow | None = None
    turns: list[Turn] = field(default_factory=list)  # oldest first
    complete: bool = True  # nothing lies between the summary and these turns
    system: ChatMessage | None = None
    marks: Sequence[Tombstone] = ()

    def questions(self) -> Iterator[str]:
        """What the user wrote, newest first."""
        return (text_of(turn.rows[0].message) for turn in reversed(self.turns) if starts_turn(turn.rows[0].message))


@dataclass
class Window:
    turns: list[Turn]
    summary: str = ""
    notes: list[str] = field(default_factory=list)


class History:
    def __init__(self, settings: Settings, summaries: Summaries, meter: Meter) -> None:
        self._settings = settings
        self._summaries = summaries
        self._meter = meter
        self._summarizes = settings.strategy == "summary"
        self._max_earlier = sessions.END if settings.strategy == "full" else settings.max_turns - 1

    def read(self, connection: Connection, session: SessionRow | None, *, continuing: bool) -> Tail:
        """When `continuing`, the last turn is the current one, and is read on top of the limits."""
        if session is None:
            return Tail()
        tail, tokens = Tail(session), 0
        rows = sessions.newest_first(connection, session, after=session.notes_through if self._summarizes else 0)
        for group in _turns_newest_first(rows):
            # One turn is always read, since a follow-up question is searched together with it.
            if len(tail.turns) >= max(1, self._max_earlier + continuing) or tokens > self._settings.max_prompt_tokens:
                tail.complete = False
                break
            messages = mend_turn([row.message for row in group])
            tail.turns.append(Turn(group, messages, self._meter.messages(messages)))
            tokens += tail.turns[-1].tokens if len(tail.turns) > 1 else 0
        tail.turns.reverse()
        if session.system_seq:
            tail.system = sessions.oldest(connection, session, after=session.system_seq - 1, most=1)[0].message
        if self._summarizes:
            tail.marks = tombstones.load(connection, session.user_key)
        return tail

    def window(self, tail: Tail, room: int, usual_room: int) -> Window:
        """`usual_room` leaves out what varies from turn to turn, so that the summary's size does not."""
        if tail.session is None:
            return Window([])
        if not self._summarizes:
            kept = self._newest(tail.turns, self._max_earlier, room, room)
            whole = tail.complete and len(kept) == len(tail.turns)
            return Window(kept, notes=[] if whole else ["older turns were dropped to fit max_turns or the budget"])

        session, kept = tail.session, tail.turns
        budget = min(self._settings.summary_tokens, usual_room // 3, room)
        summary = self._summary(session, tail, budget)
        room_left = room - self._meter.text(summary) if summary else room
        if not tail.complete or len(kept) > self._max_earlier or sum(turn.tokens for turn in kept) > room_left:
            # Cut to half, so that the prompt's start then stays the same for many turns.
            kept = self._newest(kept, (self._max_earlier + 1) // 2, (room - budget) // 2, room - budget)
            through = kept[0].rows[0].seq - 1 if kept else tail.turns[-1].rows[-1].seq if tail.turns else 0
            if through > session.notes_through:
                session = self._summaries.extend(session, through, tail.marks)
                if 4 * room >= usual_room:  # one outsized question must not shorten later prompts too
                    self._summaries.save(session)
                summary = self._summary(session, tail, budget)
        notes = ["older turns are in the summary"] if summary else []
        if summary and self._settings.llm and session.prose_through < session.notes_through:
            notes.append("the LLM has not summarized the latest of those turns, so the summary is extractive")
        return Window(kept, summary, notes)

    def shorten(self, messages: list[ChatMessage], room: int, roles: Sequence[str]) -> list[ChatMessage]:
        """The least shortening that fits, or the most there is."""
        for chars in _SHORTENED_SIZES:
            if self._meter.messages(short := shortened(messages, chars, roles)) <= room:
                break
        return short

    def _newest(self, turns: list[Turn], most: int, target: int, room: int) -> list[Turn]:
        """The newest turns within `target` tokens. The very newest may take all the `room`, shortened if need be."""
        kept: list[Turn] = []
        for turn in reversed(turns):
            if len(kept) == most or (kept and turn.tokens > target):
                break
            if turn.tokens > room:
                for roles in (("tool",), ("tool", "user", "assistant")):
                    short = self.shorten(turn.messages, room, roles)
                    if (tokens := self._meter.messages(short)) <= room:
                        return [Turn(turn.rows, short, tokens, whole=False)]
                break
            kept.append(turn)
            target -= turn.tokens
        return kept[::-1]

    def _summary(self, session: SessionRow, tail: Tail, budget: int) -> str:
        if not session.notes_through:
            return ""
        lines = self._summaries.lines(session, tail.marks, budget - self._meter.text(summary_block([" "])))
        while lines and self._meter.text(summary_block(lines)) > budget:
            lines.pop()
        return summary_block(lines)


def _turns_newest_first(rows: Iterable[MessageRow]) -> Iterator[list[MessageRow]]:
    group: list[MessageRow] = []
    for row in rows:
        if row.message["role"] not in SYSTEM_ROLES:
            group.append(row)
        if starts_turn(row.message):
            yield group[::-1]
            group = []
    if group:
        yield group[::-1]

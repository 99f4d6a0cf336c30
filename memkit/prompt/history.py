"""Chooses the earlier turns that a prompt keeps, and summarizes the rest."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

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
_TURNS_BETWEEN_CUTS = 12


@dataclass(frozen=True)
class Turn:
    rows: list[MessageRow]
    messages: list[ChatMessage]  # mended
    tokens: int
    whole: bool = True

    @property
    def seq(self) -> int:
        return self.rows[0].seq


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

    def heed(self, marks: Sequence[Tombstone]) -> None:
        """Take in what was forgotten since this was read. Storage has dropped the LLM's summary then, too."""
        if self.session and marks != self.marks:
            self.session, self.marks = self.session._replace(prose="", prose_through=0), marks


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
        self._framing = meter.text(summary_block([" "]))
        self._notes_tokens = settings.summary_tokens - self._framing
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
            if len(tail.turns) >= max(1, self._max_earlier) + continuing or tokens > self._settings.max_prompt_tokens:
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

        # An outsized question or context shortens its own prompt only, so what is saved is cut for the usual room.
        lasting_room = room if 4 * room >= usual_room else usual_room
        session, kept, summary = self._cut(tail.session, tail, lasting_room, usual_room, save=True)
        if room < lasting_room:
            rest = replace(tail, turns=[turn for turn in tail.turns if turn.seq > session.notes_through], complete=True)
            session, kept, summary = self._cut(session, rest, room, usual_room, save=False)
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

    def _cut(
        self, session: SessionRow, tail: Tail, room: int, usual_room: int, *, save: bool
    ) -> tuple[SessionRow, list[Turn], str]:
        """The session with its summary extended if need be, the turns that fit beside that, and the summary's block."""
        budget = min(self._settings.summary_tokens, usual_room // 3, room)
        summary, turns = self._summary(session, tail, budget), tail.turns
        tokens = sum(turn.tokens for turn in turns)
        if not turns or (
            tail.complete and len(turns) <= self._max_earlier and tokens + self._meter.block(summary) <= room
        ):
            return session, turns, summary
        # Cut to half, or for long turns to as little as a quarter, so that the prompt's start then stays the same.
        room -= budget
        target = min(room // 2, max(room // 4, room - _TURNS_BETWEEN_CUTS * tokens // len(turns)))
        kept = self._newest(turns, (self._max_earlier + 1) // 2, target, room)
        # The newest turn is never saved as summarized: it may yet be continued, or followed up.
        if len(turns) > max(1, len(kept)) or not tail.complete:
            session = self._summaries.extend(session, (kept or turns[-1:])[0].seq - 1, tail.marks, self._notes_tokens)
            if save:
                self._summaries.save(session)
        if not kept:
            session = self._summaries.extend(session, turns[-1].rows[-1].seq, tail.marks, self._notes_tokens)
        return session, kept, self._summary(session, tail, budget)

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
        lines = self._summaries.lines(session, tail.marks, budget - self._framing)
        while (block := summary_block(lines)) and self._meter.text(block) > budget:  # escaping makes text longer
            lines.pop()
        return block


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

"""Assembles a prompt.

System text, tool schemas and the question are required. The rest gives way in this order: old turns, the
summary, context passages from the last to the first, and facts from the least relevant.
"""

import json
import math
import uuid
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from .. import limits
from ..errors import InvalidInput, PromptTooLarge
from ..facts.learner import CATCH_UP_MESSAGES
from ..messages import ChatMessage, MessageLike, parse_messages, starts_turn, text_of, to_json
from ..recall.query import standalone_query
from ..recall.recaller import Recalled
from ..recall.tier import LongTermMemory
from ..session.summaries import Summaries
from ..settings import Settings
from ..storage import queue, sessions, users
from ..storage.database import Database
from ..text.unicode import encodable
from .blocks import context_block, prepend, without_blocks
from .counting import Meter
from .history import History, Tail, Window
from .injection import choose_facts
from .mending import mend_turn, sendable, with_encodable_text, with_unique_call_ids
from .prompt import Prompt, TokenCounts

Context = Iterable[str] | Callable[[str], Iterable[str]]


@dataclass(frozen=True)
class Request:
    message: MessageLike | None
    user_id: str
    session_id: str
    system: str | None
    context: Context
    tools: Iterable[Any]


@dataclass
class _Draft:
    """What follows the system text."""

    current: list[ChatMessage]  # the question, or the turn that is being continued
    passages: list[str]
    window: Window = field(default_factory=lambda: Window([]))
    memory: str = ""
    memory_tokens: int = 0


class PromptBuilder:
    def __init__(self, database: Database, settings: Settings, summaries: Summaries, memory: LongTermMemory) -> None:
        self._database = database
        self._settings = settings
        self._memory = memory
        self._meter = Meter(settings.count_tokens, settings.media_tokens)
        self._history = History(settings, summaries, self._meter)

    def build(self, request: Request) -> Prompt:
        meter, settings = self._meter, self._settings
        question = None if request.message is None else _parse_question(request.message)
        user_key, session_id = users.key_of(request.user_id), limits.check_id("session_id", request.session_id)
        with self._database.read() as connection:
            user = users.get(connection, user_key)
            session = sessions.find_live(connection, user_key, session_id, settings.now().timestamp())
            tail = self._history.read(connection, session, continuing=question is None)
            jobs = queue.due(connection, user_key, due_by=math.inf, most=CATCH_UP_MESSAGES + 1)

        system = _system_messages(request.system, tail)
        system_tokens, tool_tokens = meter.messages(system), meter.tools(_parse_tools(request.tools))
        usual_room = settings.max_prompt_tokens - system_tokens - tool_tokens
        current, resumed = ([sendable(question)], set[int]()) if question else self._resume(tail, usual_room)
        question_tokens = meter.messages(current)
        room = usual_room - question_tokens
        if room < 0:
            raise PromptTooLarge(
                f"the system text ({system_tokens:,} tokens), tools ({tool_tokens:,}) and question "
                f"({question_tokens:,}) exceed max_prompt_tokens ({settings.max_prompt_tokens:,})"
            )

        query = standalone_query(text_of(current[0]), tail.questions())
        recalled, gaps = Recalled(), list[str]()
        if settings.memory_tokens:
            recalled, gaps = self._memory.recall(user, query, jobs)
            if jobs and tail.session:  # catching up may have obeyed a request to forget
                tail.heed(self._memory.tombstones(user_key))
        wanted = any(candidate.relevant or candidate.row.pin for candidate in recalled.candidates)
        reserve = min(settings.memory_tokens, room // 3) if wanted else 0
        passages = _passages(request.context, query)
        draft = _Draft(current, self._fitting(passages, room - reserve))
        room -= meter.block(context_block(draft.passages))
        draft.window = window = self._history.window(tail, room - reserve, usual_room)
        room -= sum(turn.tokens for turn in window.turns) + meter.block(window.summary)
        draft.memory_tokens = min(settings.memory_tokens, room)
        while True:
            in_window = resumed | {turn.seq for turn in window.turns if turn.whole}
            chosen, draft.memory, decisions = choose_facts(recalled, in_window, draft.memory_tokens, meter.text)
            messages, counts = self._compose(draft)
            # Joined text can count for more than its parts, and a renamed call id is longer.
            if sum(counts.values()) <= usual_room:
                break
            self._give_way(draft)

        notes = gaps + window.notes
        notes += ["long text in the last turn was shortened"] * any(not turn.whole for turn in window.turns)
        if left_out := len(passages) - len(draft.passages):
            notes.append(f"{left_out} of {len(passages)} context passages did not fit the budget")
        counts |= {"system": system_tokens, "tools": tool_tokens}
        return Prompt.model_construct(
            messages=system + messages,
            facts=[recalled.fact(candidate) for candidate in chosen],
            tokens=TokenCounts(**counts, total=sum(counts.values())),
            turn_id=uuid.uuid4().hex,
            user_id=request.user_id,
            session_id=session_id,
            question=question and deepcopy(with_encodable_text(question)),
            erasures=user.erasures,
            query=query,
            turns=len(window.turns),
            notes=notes,
            decisions=decisions,
            degraded=bool(gaps),
        )

    def _resume(self, tail: Tail, room: int) -> tuple[list[ChatMessage], set[int]]:
        """Take the last stored turn as the current one. It keeps its thinking, and only its tool outputs give way."""
        if not tail.turns:
            raise InvalidInput("message is None, but this session has no turn to continue")
        rows = tail.turns.pop().rows
        current = mend_turn([row.message for row in rows], finished=False)
        if self._meter.messages(current) > room:
            current = self._history.shorten(current, room, ("tool",))
        return current, {rows[0].seq}

    def _fitting(self, passages: list[str], room: int) -> list[str]:
        """The longest run of leading passages that fits."""

        def tokens(size: int) -> int:
            return self._meter.block(context_block(passages[:size]))

        if tokens(len(passages)) <= room:
            return passages[:]
        return passages[: bisect_right(range(1, len(passages)), room, key=tokens)]

    def _give_way(self, draft: _Draft) -> None:
        if draft.window.turns:
            del draft.window.turns[0]
        elif draft.window.summary:
            draft.window.summary = ""
        elif draft.passages:
            draft.passages.pop()
        elif draft.memory:
            draft.memory_tokens = self._meter.text(draft.memory) - 1
        else:
            raise PromptTooLarge(f"the current turn exceeds max_prompt_tokens ({self._settings.max_prompt_tokens:,})")

    def _compose(self, draft: _Draft) -> tuple[list[ChatMessage], dict[str, int]]:
        """The messages after the system's, and what each block adds to their count."""
        meter, window = self._meter, draft.window
        earlier = [message for turn in window.turns for message in turn.messages]
        messages, newest = with_unique_call_ids(earlier + draft.current), len(earlier)
        counts = {"history": sum(turn.tokens for turn in window.turns), "question": meter.messages(messages[newest:])}
        for old, new in zip(earlier, messages, strict=False):
            if new is not old:
                counts["history"] += meter.message(new) - meter.message(old)
        for name, blocks, place in (
            ("facts", draft.memory, newest),
            ("context", context_block(draft.passages), newest),
            ("summary", window.summary, 0),
        ):
            before, messages[place] = messages[place], prepend(blocks, messages[place])
            counts[name] = meter.message(messages[place]) - meter.message(before) if blocks else 0
        return messages, counts


def _parse_question(message: MessageLike) -> ChatMessage:
    parsed = parse_messages(message)
    if len(parsed) != 1 or not starts_turn(parsed[0]):
        raise InvalidInput("message must be text or one user message")
    question = without_blocks(parsed[0])
    if not sendable(question).get("content"):
        raise InvalidInput("message is empty")
    return question


def _system_messages(system: str | None, tail: Tail) -> list[ChatMessage]:
    if system is None:
        stored = [sendable(tail.system)] if tail.system else []
        return [message for message in stored if message.get("content")]
    if not isinstance(system, str):
        raise InvalidInput(f"system must be a string, not {type(system).__name__}")
    return [{"role": "system", "content": encodable(system)}] if system else []


def _parse_tools(tools: Iterable[Any]) -> list[Any]:
    if isinstance(tools, str | Mapping) or not isinstance(tools or (), Iterable):
        raise InvalidInput(f"tools must be a list of tool schemas, not {type(tools).__name__}")
    listed = list(tools or ())
    return listed and json.loads(to_json("tools", listed, limits.MAX_MESSAGE_BYTES))


def _passages(context: Context, query: str) -> list[str]:
    found = context(query) if callable(context) else context
    many = isinstance(found, Iterable) and not isinstance(found, str | Mapping)
    passages: list[Any] = list(found) if many else [found or ""]
    if not all(isinstance(passage, str) for passage in passages):
        raise InvalidInput("context must be strings, or a function that returns them")
    return [encodable(passage) for passage in passages if passage.strip()]

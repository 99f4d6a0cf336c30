"""A session as adapters use it: open a turn from whatever the caller sent, call the model, record the turn."""

import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, Self, TypeVar

from memkit import InvalidInput, MemoryManager, Prompt

from ..formats.common import SYSTEM_ROLES, text_of
from . import alignment, held
from .alignment import Messages
from .held import Held

Run = TypeVar("Run")
Id = str | Callable[[Run], str]
"""An id, or a function that finds it in a framework's description of the run."""


@dataclass(frozen=True)
class Conversation:
    memory: MemoryManager
    user_id: str
    session_id: str

    @classmethod
    def of_run(cls, memory: MemoryManager, user_id: Id[Run], session_id: Id[Run], run: Run) -> Self:
        return cls(memory, *(value(run) if callable(value) else value for value in (user_id, session_id)))

    @property
    def ids(self) -> dict[str, Any]:
        return {"user_id": self.user_id, "session_id": self.session_id}

    def open(self, messages: Messages, *, system: str = "", tools: Iterable[Any] = ()) -> "Turn":
        """`messages` are the new ones, or the whole history. `system` and `tools` are only counted."""
        instructions = [message for message in messages if message["role"] in SYSTEM_ROLES]
        system = "\n".join(filter(None, [system, *(text_of(message["content"]) for message in instructions)]))
        *earlier, current = _turns(messages) or [[]]
        if not current:
            raise InvalidInput("the request holds no user message or tool result")
        # A question alone is a new turn unless it retries a failed loop, so the usual call reads nothing here.
        loop = held.get(self.memory, self._key)
        is_new = not earlier and not alignment.steps_of(current) and not (loop and loop.calling)
        stored, question_id = ([], None) if is_new else self._last_turns(alignment.depth(earlier))
        frozen = self.held(question_id)

        if alignment.continues(earlier, current, stored, failed=bool(frozen and frozen.calling)):
            steps = alignment.whole_steps(current, stored[-1])
            prompt = frozen.prompt if frozen else self.memory.build_prompt(None, **self.ids, system=system, tools=tools)
            self.hold(Held(prompt, question_id, calling=True))
            turn = Turn(self, prompt, steps, question_id, alignment.steps_of(stored[-1]))
        elif alignment.has_question(current):
            self._store(alignment.unstored(earlier, stored))
            prompt = self.memory.build_prompt(current[0], **self.ids, system=system, tools=tools)
            # A question that arrives with its tool results was asked before, in a session that has since gone.
            turn = Turn(self, prompt, current[1:], learn=not alignment.awaits_model(current[1:]))
        else:
            raise InvalidInput("the request holds no user message, and this session has no turn for it to continue")
        turn.opening = list(takewhile(lambda message: message["role"] in SYSTEM_ROLES, messages))
        turn.reminders = instructions[len(turn.opening) :]
        return turn

    def catch_up(self, messages: Messages) -> None:
        """Store what the session lacks of a resent history."""
        if turns := _turns(messages):
            self._store(alignment.unstored(turns, self._last_turns(alignment.depth(turns))[0]))

    def held(self, question_id: object) -> Held | None:
        loop = held.get(self.memory, self._key)
        return loop if loop and loop.question_id == question_id else None

    def hold(self, loop: Held) -> None:
        """A session holds one prompt."""
        held.put(self.memory, self._key, loop)

    def release(self) -> None:
        held.put(self.memory, self._key, None)

    @property
    def _key(self) -> tuple[str, str]:
        return self.user_id, self.session_id

    def _store(self, turns: list[Messages]) -> None:
        """Old turns teach nothing, as they could bring back a forgotten fact. Unanswered ones count as new."""
        old = len(turns) - len(alignment.unanswered(turns))
        for group, learn in ((turns[:old], False), (turns[old:], True)):
            if group:
                self.memory.append([message for turn in group for message in turn], **self.ids, learn=learn)

    def _last_turns(self, count: int) -> tuple[list[Messages], str | None]:
        """With the id under which the last question is stored."""
        size = 2 * count
        while True:
            rows = self.memory.transcript(**self.ids, last=size)
            questions = [row.id for row in rows if row.message["role"] == "user"]
            if len(questions) >= count or len(rows) < size:
                return _turns([row.message for row in rows])[-count:], questions[-1] if questions else None
            size *= 4


@dataclass
class Turn:
    conversation: Conversation
    prompt: Prompt
    steps: Messages = field(default_factory=list)
    """What has followed the question so far."""
    question_id: str | None = None
    stored: Messages | None = None
    """The steps that the session holds. None until it holds the question."""
    learn: bool = True
    opening: Messages = field(default_factory=list)
    reminders: Messages = field(default_factory=list)
    """The caller's system messages: those that came first, and the others."""

    @property
    def head(self) -> Messages:
        """The window and the question with its facts: the part that stays frozen."""
        messages = self.prompt.messages
        newest = next(n for n in range(len(messages) - 1, -1, -1) if messages[n]["role"] == "user")
        return messages[messages[0]["role"] in SYSTEM_ROLES : newest + 1]

    @property
    def before_steps(self) -> Messages:
        return self.opening + self.head + self.reminders

    @property
    def messages(self) -> Messages:
        return self.before_steps + self.steps

    def record(self, replies: Messages) -> None:
        """Add these steps, and store whatever the session does not hold yet."""
        # A user message in here is a framework's own feedback to the model.
        steps = self.steps + [message for message in replies if message["role"] in ("assistant", "tool")]
        memory, ids, prompt = self.conversation.memory, self.conversation.ids, self.prompt
        kept = alignment.shared_steps(self.stored or [], steps)
        if self.stored is None:
            if not steps:
                return
            memory.record(prompt, steps, learn=self.learn)
            self.question_id = (prompt.question or {}).get("id") or prompt.turn_id
        elif kept < len(steps):
            replaced = self.stored[kept:]
            if replaced and memory.history(**ids, last=len(replaced)) == replaced:
                for _ in replaced:
                    memory.undo(**ids)
            memory.record(prompt.model_copy(update={"question": None, "turn_id": uuid.uuid4().hex}), steps[kept:])
        self.steps = self.stored = steps
        if alignment.awaits_model(steps):
            self.conversation.hold(Held(prompt, self.question_id))
        else:
            self.conversation.release()


def _turns(messages: Messages) -> list[Messages]:
    return alignment.split_turns([message for message in messages if message["role"] not in SYSTEM_ROLES])

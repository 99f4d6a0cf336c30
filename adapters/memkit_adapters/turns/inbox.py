"""For frameworks that hand a memory the question first, then ask for a prompt, then hand it the replies."""

from collections.abc import Iterable
from typing import Any

from ..formats.common import SYSTEM_ROLES, Json
from .alignment import Messages, awaits_model
from .conversation import Conversation, Turn
from .held import Held


class Inbox:
    """Keeps a question out of the store until a reply follows it, so that a failed call records nothing."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.turn: Turn | None = None
        self.waiting: Messages = []
        self._resent: Messages = []
        self._shown: Messages = []
        self._question: Json | None = None

    def add(self, messages: Messages) -> None:
        shown, self._shown = self._shown, []
        if not messages or (shown and _last_question(messages) == _last_question(shown)):
            return
        if self.turn and all(message["role"] in ("assistant", "tool") for message in messages):
            self.turn.record(messages)
            self.waiting = []
            return
        if self.turn:  # whatever still waits was sent to the model, and got no reply
            self._forget_turn()
        self.waiting += messages
        if self.waiting[-1]["role"] in ("assistant", "tool"):
            self.conversation.memory.append(self.waiting, **self.conversation.ids)
            self._forget_turn()

    def resend(self, history: Messages) -> None:
        """Take the caller's own copy of the history, which may end with a new question."""
        self._forget_turn()
        said = [n + 1 for n, message in enumerate(history) if message["role"] not in ("user", *SYSTEM_ROLES)]
        self._resent, self.waiting = history[: max(said, default=0)], history[max(said, default=0) :]
        self.conversation.catch_up(self._resent)

    def show(self, messages: Messages) -> None:
        """Take the input of a model call that begins a run. It may have been added already, or be added next."""
        waiting = [] if self.turn else self.waiting
        if _last_question(waiting) != _last_question(messages):
            self._forget_turn()
            self.waiting, self._shown = waiting + messages, messages

    def continues(self, question: Messages) -> bool:
        """Whether this question's turn was given tool results, and no model call has followed them yet."""
        if not self.turn or not awaits_model(self.turn.steps) or question not in ([], [self._question]):
            return False
        held = self.conversation.held(self.turn.question_id)
        return bool(held and not held.calling)

    def open(self, *, system: str = "", tools: Iterable[Any] = ()) -> Turn | None:
        """The turn in progress, if there is one."""
        if not self.turn and any(message["role"] == "user" for message in self.waiting):
            self.turn = self.conversation.open(self._resent + self.waiting, system=system, tools=tools)
            self._question = _last_question(self.waiting)
        elif self.turn and self.turn.stored and self.conversation.held(self.turn.question_id):
            self.conversation.hold(Held(self.turn.prompt, self.turn.question_id, calling=True))
        return self.turn

    def history(self, last: int | None = None) -> Messages:
        return self.conversation.memory.history(**self.conversation.ids, last=last) + self.waiting

    def pop(self) -> Json | None:
        self.turn = None
        return self.waiting.pop() if self.waiting else self.conversation.memory.undo(**self.conversation.ids)

    def clear(self) -> None:
        self._forget_turn()
        self.conversation.memory.delete_session(**self.conversation.ids)

    def _forget_turn(self) -> None:
        self.turn, self.waiting, self._resent, self._shown = None, [], [], []


def _last_question(messages: Messages) -> Json | None:
    return next((message for message in reversed(messages) if message["role"] == "user"), None)

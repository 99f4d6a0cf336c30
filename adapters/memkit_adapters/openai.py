"""Memory for OpenAI's client, and through it for any compatible server."""

from typing import Any, TypeVar, cast

from memkit import InvalidInput, MemoryManager

from .extras import needs_extra
from .formats import chat, responses
from .formats.common import Json, plain
from .posting import Call, listed, remembering_copy
from .turns.conversation import Conversation

with needs_extra("openai"):
    from openai import AsyncOpenAI, OpenAI

Client = TypeVar("Client", bound=OpenAI | AsyncOpenAI)

# Some servers repeat these in every chunk.
_SENT_WHOLE = ("role", "id", "type", "name", "format", "index")


def with_memory(client: Client, memory: MemoryManager, *, user_id: str, session_id: str) -> Client:
    """A copy of the client whose Chat Completions and Responses calls are turns of this session."""
    calls = {"/chat/completions": _ChatCall, "/responses": _ResponsesCall}
    return cast(Client, remembering_copy(client, Conversation(memory, user_id, session_id), calls))


class _ChatCall(Call):
    def __init__(self, conversation: Conversation, body: Json, host: str) -> None:
        self._host = host
        self._streamed: Json | None = {}
        self.turn = conversation.open(chat.from_wire(body["messages"], host), tools=listed(body, "tools"))
        self.body = body | {"messages": chat.to_wire(self.turn.messages, host)}

    def replies(self, response: Any) -> list[Json]:
        return chat.from_wire([choice.message for choice in (response.choices or [])[:1]], self._host)

    def collect(self, event: Any) -> list[Json] | None:
        choice = next((choice for choice in event.choices or () if not choice.index), None)
        if choice is None or self._streamed is None:
            return None
        _add_delta(self._streamed, plain(choice.delta) or {})
        if not choice.finish_reason:
            return None
        message, self._streamed = self._streamed | {"role": "assistant"}, None
        return chat.from_wire([message], self._host)


class _ResponsesCall(Call):
    def __init__(self, conversation: Conversation, body: Json, host: str) -> None:
        for option in ("previous_response_id", "conversation", "background"):
            if body.get(option):
                raise InvalidInput(f"{option} leaves the conversation with OpenAI; drop it, since memkit keeps it")
        messages, system = responses.from_wire(body.get("input") or []), body.get("instructions") or ""
        self.turn = conversation.open(messages, system=system, tools=listed(body, "tools"))
        self.body = body | {"input": responses.to_wire(self.turn.messages)}

    def replies(self, response: Any) -> list[Json]:
        return [] if response.status in ("failed", "cancelled") else responses.from_wire(response.output)

    def collect(self, event: Any) -> list[Json] | None:
        return self.replies(event.response) if event.type in ("response.completed", "response.incomplete") else None


def _add_delta(whole: Json, delta: Json) -> None:
    for field, piece in delta.items():
        if isinstance(piece, dict):
            _add_delta(whole.setdefault(field, {}), piece)
        elif isinstance(piece, list):
            items = whole.setdefault(field, [])
            for item in piece:
                index = item.get("index") if isinstance(item, dict) else None
                if index is not None and (begun := [old for old in items if old.get("index") == index]):
                    _add_delta(begun[0], item)
                else:
                    items.append(item)
        elif isinstance(piece, str) and field not in _SENT_WHOLE:
            whole[field] = whole.get(field, "") + piece
        else:
            whole[field] = whole.get(field) or piece

"""Memory for Anthropic's client."""

import hashlib
import json
from functools import cached_property
from typing import Any, TypeVar, cast

from memkit import InvalidInput, MemoryManager

from .extras import needs_extra
from .formats import anthropic as wire
from .formats.common import THIS_TURN, Json, as_object, parts_of, plain, private, text_of, without
from .posting import Call, listed, remembering_copy
from .turns.conversation import Conversation

with needs_extra("anthropic"):
    import anthropic

Client = TypeVar(
    "Client",
    bound=anthropic.Anthropic
    | anthropic.AsyncAnthropic
    | anthropic.AnthropicBedrock
    | anthropic.AsyncAnthropicBedrock
    | anthropic.AnthropicVertex
    | anthropic.AsyncAnthropicVertex,
)

_MAX_BREAKPOINTS = 4
_BOUND_TO = "anthropic-prefix"


def with_memory(client: Client, memory: MemoryManager, *, user_id: str, session_id: str) -> Client:
    """A copy of the client whose Messages calls are turns of this session."""
    conversation = Conversation(memory, user_id, session_id)
    return cast(Client, remembering_copy(client, conversation, {"/v1/messages": _MessagesCall}))


class _MessagesCall(Call):
    def __init__(self, conversation: Conversation, body: Json, host: str) -> None:
        if body.get("thread"):
            raise InvalidInput(
                "a thread leaves the conversation with Anthropic, and memkit keeps it; give tool_runner thread=False"
            )
        self._blocks: dict[int, Json] = {}
        self._system = parts_of(body["system"]) if isinstance(body.get("system"), str) else listed(body, "system")
        self._tools, given = listed(body, "tools"), listed(body, "messages")
        self.turn = conversation.open(wire.from_wire(given), system=text_of(self._system), tools=self._tools)
        self.body = body | wire.to_wire(self.turn.before_steps + self._valid_steps())
        self._place_breakpoints(given)

    def replies(self, response: Any) -> list[Json]:
        return self._bound(response.content)

    def collect(self, event: Any) -> list[Json] | None:
        if event.type == "content_block_start":
            self._blocks[event.index] = plain(event.content_block)
        elif event.type == "content_block_delta":
            block = self._blocks[event.index]
            for field, piece in without(plain(event.delta), "type").items():
                if field == "citation":
                    block["citations"] = [*block.get("citations", ()), piece]
                elif isinstance(piece, str):
                    block[field] = block.get(field, "") + piece
        elif event.type == "message_stop":
            for block in self._blocks.values():
                if arguments := block.pop("partial_json", None):
                    block["input"] = as_object(arguments)
            return self._bound(list(self._blocks.values()))
        return None

    @cached_property
    def _prefix(self) -> str:
        """A digest of all that comes before the steps, which is what their thinking is bound to."""
        fixed = [without(item, "cache_control") for item in self._system + self._tools]
        return hashlib.sha256(json.dumps([fixed, self.turn.before_steps], sort_keys=True).encode()).hexdigest()[:16]

    def _bound(self, blocks: list[Any]) -> list[Json]:
        [reply] = wire.from_wire([{"role": "assistant", "content": blocks}])
        if THIS_TURN in reply:
            reply[THIS_TURN][_BOUND_TO] = self._prefix
        return [reply]

    def _valid_steps(self) -> list[Json]:
        """A rebuilt prompt may differ from the first. Thinking from before such a change would be refused."""
        steps = self.turn.steps
        stale = [
            n + 1 for n, s in enumerate(steps) if THIS_TURN in s and private(s, _BOUND_TO, THIS_TURN) != self._prefix
        ]
        cut = max(stale, default=0)
        return [without(step, THIS_TURN) for step in steps[:cut]] + steps[cut:]

    def _place_breakpoints(self, given: list[Json]) -> None:
        """One ends the history, which the next turn repeats. The caller's own in messages becomes one at the end."""
        messages = self.body["messages"]
        blocks = (block for message in given if not isinstance(message["content"], str) for block in message["content"])
        callers = [block["cache_control"] for block in blocks if block.get("cache_control")][-1:]
        if callers:
            _mark(messages[-1], callers[0])
        later = [mark for mark in (*callers, self.body.get("cache_control")) if mark]
        used = len(later) + sum(bool(item.get("cache_control")) for item in self._system + self._tools)
        asked = [n for n, m in enumerate(messages) if m["role"] == "user" and m["content"][0]["type"] != "tool_result"]
        if asked and asked[-1] and used < _MAX_BREAKPOINTS:
            # A breakpoint may not live less long than one after it.
            _mark(messages[asked[-1] - 1], later[0] if later else {"type": "ephemeral"})


def _mark(message: Json, cache_control: Json) -> None:
    message["content"][-1] = message["content"][-1] | {"cache_control": cache_control}

"""Memory for Pydantic AI agents."""

import asyncio
import base64
from collections.abc import Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import groupby
from typing import Any, Self

from pydantic import TypeAdapter

from memkit import MemoryManager

from .extras import needs_extra
from .formats.common import (
    Json,
    assistant_message,
    calls_of,
    content_of,
    image_part,
    image_url,
    inline_data,
    media_part,
    native_parts,
    opaque,
    plain,
    text_of,
    text_part,
    tool_call,
    tool_message,
)
from .turns.conversation import Conversation, Id, Turn

with needs_extra("pydantic-ai"):
    from pydantic_ai import AgentRunResult, RunContext
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.messages import (
        BinaryContent,
        CachePoint,
        ImageUrl,
        ModelMessage,
        ModelRequest,
        ModelResponse,
        MultiModalContent,
        StructuredContent,
        SystemPromptPart,
        TextContent,
        TextPart,
        ToolCallPart,
        ToolReturnPart,
        UserContent,
        UserPromptPart,
    )
    from pydantic_ai.models import ModelRequestContext

_PROVIDER = "pydantic-ai"
_ATTACHMENT = TypeAdapter[Any](MultiModalContent | StructuredContent)


@dataclass
class MemkitCapability(AbstractCapability[Any]):
    """Makes each run a turn. An id may be a function of the `RunContext`, so that one agent serves everybody."""

    memory: MemoryManager
    _: KW_ONLY
    user_id: Id[RunContext[Any]]
    session_id: Id[RunContext[Any]]
    _turn: Turn | None = field(default=None, init=False, repr=False)

    @classmethod
    def get_serialization_name(cls) -> None:
        """It holds an open store, so it cannot be written in an agent's spec."""

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        return copy(self)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        messages = request_context.messages
        place = _question_place(messages, ctx.run_id)
        if self._turn is None:
            self._turn = await asyncio.to_thread(self._open, ctx, request_context)
        if place is None:
            return request_context
        return replace(request_context, messages=_head(self._turn, messages[: place + 1]) + messages[place + 1 :])

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        messages = result.all_messages()
        if self._turn and (place := _question_place(messages, ctx.run_id)) is not None:
            self._turn.steps = []
            await asyncio.to_thread(self._turn.record, _stored(messages[place + 1 :]))
        return result

    def _open(self, ctx: RunContext[Any], request: ModelRequestContext) -> Turn:
        parameters = request.model_request_parameters
        return Conversation.of_run(self.memory, self.user_id, self.session_id, ctx).open(
            _stored(request.messages),
            system="\n".join(part.content for part in parameters.instruction_parts or ()),
            tools=[
                [tool.name, tool.description, tool.parameters_json_schema]
                for tool in (*parameters.function_tools, *parameters.output_tools)
            ],
        )


def _question_place(messages: Sequence[ModelMessage], run_id: str | None) -> int | None:
    """This run's first prompt, since tools can add others. A resumed run has none, and goes on with the last."""
    asked = [n for n, message in enumerate(messages) if any(isinstance(p, UserPromptPart) for p in message.parts)]
    return next((n for n in asked if messages[n].run_id == run_id), max(asked, default=None))


def _head(turn: Turn, given: Sequence[ModelMessage]) -> list[ModelMessage]:
    """memkit's window in place of the given one. The question stays the caller's own object, behind the facts."""
    *window, question = turn.head
    request = given[-1]
    assert isinstance(request, ModelRequest)
    last = max(n for n, part in enumerate(request.parts) if isinstance(part, UserPromptPart))
    own = request.parts[last]
    assert isinstance(own, UserPromptPart)
    if isinstance(own.content, str):
        own = replace(own, content=text_of(question["content"]))
    elif blocks := text_of(question["content"]).removesuffix(text_of(_stored_content(own.content))):
        own = replace(own, content=[blocks, *own.content])
    others = [
        part for part in request.parts if not isinstance(part, SystemPromptPart | UserPromptPart | ToolReturnPart)
    ]
    head = [*_native(window), replace(request, parts=[*others, own])]
    system = [part for message in given for part in message.parts if isinstance(part, SystemPromptPart)]
    assert isinstance(head[0], ModelRequest)
    return [replace(head[0], parts=[*system, *head[0].parts]), *head[1:]]


def _stored(messages: Sequence[ModelMessage]) -> list[Json]:
    stored = []
    for message in messages:
        if isinstance(message, ModelResponse):
            calls = [tool_call(c.tool_call_id, c.tool_name, c.args_as_json_str()) for c in message.tool_calls]
            stored.append(assistant_message([text_part(text)] if (text := message.text) else [], calls))
            continue
        for part in message.parts:
            if isinstance(part, SystemPromptPart):
                stored.append({"role": "system", "content": part.content})
            elif isinstance(part, UserPromptPart):
                stored.append({"role": "user", "content": _stored_content(part.content)})
            elif isinstance(part, ToolReturnPart):
                stored.append(tool_message(part.tool_call_id, part.model_response_str()))
    return stored


def _stored_content(content: str | Sequence[UserContent]) -> str | list[Json]:
    if isinstance(content, str):
        return content
    parts = [_stored_part(item) for item in content if not isinstance(item, CachePoint)]
    return content_of([part for part in parts if part.get("text", "media").strip()])


def _stored_part(item: UserContent) -> Json:
    if isinstance(item, str | TextContent):
        return text_part(item if isinstance(item, str) else item.content)
    if isinstance(item, BinaryContent):
        return media_part(item.media_type, plain(item.data))
    if isinstance(item, ImageUrl):
        return image_part(item.url)
    kind = "data" if isinstance(item, StructuredContent) else "file"
    return opaque(kind, _PROVIDER, _ATTACHMENT.dump_python(item, mode="json"))


def _native(window: list[Json]) -> list[ModelMessage]:
    messages: list[ModelMessage] = []
    names: dict[str, str] = {}
    for by_model, run in groupby(window, key=lambda message: message["role"] == "assistant"):
        if not by_model:
            messages.append(ModelRequest([_request_part(message, names) for message in run]))
            continue
        for message in run:
            calls = [ToolCallPart(name, arguments, call_id) for call_id, name, arguments in calls_of(message)]
            names |= {call.tool_call_id: call.tool_name for call in calls}
            said = [TextPart(text)] if (text := text_of(message.get("content"))) else []
            messages.append(ModelResponse([*said, *calls]))
    return messages


def _request_part(message: Json, names: dict[str, str]) -> UserPromptPart | ToolReturnPart:
    content = message["content"]
    if message["role"] == "tool":
        return ToolReturnPart(names[message["tool_call_id"]], text_of(content), message["tool_call_id"])
    if isinstance(content, str):
        return UserPromptPart(content)
    items = native_parts(message, _PROVIDER, str, _media)
    return UserPromptPart([_ATTACHMENT.validate_python(item) if isinstance(item, dict) else item for item in items])


def _media(part: Json) -> UserContent | None:
    if inline := inline_data(part):
        return BinaryContent(base64.b64decode(inline[1]), media_type=inline[0])
    return ImageUrl(url) if (url := image_url(part)) else None

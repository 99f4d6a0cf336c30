"""Memory for Google's google-genai client."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from typing import Any

from memkit import MemoryManager

from .extras import needs_extra
from .formats import gemini as wire
from .formats.common import plain
from .turns.conversation import Conversation

with needs_extra("gemini"):
    from google.genai import Client, types
    from google.genai._transformers import t_contents  # the SDK's reading of the many forms that `contents` takes
    from google.genai.client import AsyncClient
    from google.genai.models import AsyncModels, Models

Response = types.GenerateContentResponse


def with_memory(client: Client, memory: MemoryManager, *, user_id: str, session_id: str) -> Client:
    """A view of the client whose `generate_content` calls, its chats' included, are turns of this session."""
    return _Client(client, Conversation(memory, user_id, session_id))


class _Call:
    """One call, which may hold a whole tool loop when the SDK runs the functions."""

    def __init__(self, conversation: Conversation, contents: Any, config: Any) -> None:
        self._given = t_contents(contents)
        options = config if isinstance(config, dict) else vars(config) if config else {}
        system = t_contents(options["system_instruction"]) if options.get("system_instruction") else []
        self._turn = conversation.open(
            wire.from_wire(self._given),
            system="\n".join(part.text or "" for content in system for part in content.parts or ()),
            tools=[_described(tool) for tool in options.get("tools") or ()],
        )
        self.contents = wire.to_wire(self._turn.messages)["contents"]
        self._sent = len(self.contents)
        self._loop: list[types.Content] = []
        self._reply: list[types.Content] = []
        self._finished = False

    def collect(self, response: Response) -> Response:
        """Take in a response, or a chunk of one."""
        if history := response.automatic_function_calling_history:
            if len(history) > self._sent + len(self._loop):
                self._loop, self._reply = history[self._sent :], []
            response.automatic_function_calling_history = self._given + self._loop  # without the injected text
        if candidate := next((candidate for candidate in response.candidates or () if not candidate.index), None):
            self._finished = bool(candidate.finish_reason)
            if candidate.content and candidate.content.parts:
                self._reply.append(types.Content(role="model", parts=candidate.content.parts))
        return response

    def record(self) -> None:
        if self._finished:
            self._turn.record(wire.from_wire(self._loop + self._reply))


def _described(tool: Any) -> Any:
    """Near enough to count: the SDK declares a function by its name, docstring and signature."""
    if isinstance(tool, types.Tool | dict):
        return plain(tool)
    return f"{getattr(tool, '__name__', '')} {tool.__doc__} {getattr(tool, '__annotations__', '')}"


class _Models(Models):
    conversation: Conversation

    def generate_content(self, *, model: str, contents: Any, config: Any = None) -> Response:
        call = _Call(self.conversation, contents, config)
        response = call.collect(super().generate_content(model=model, contents=call.contents, config=config))
        call.record()
        return response

    def generate_content_stream(self, *, model: str, contents: Any, config: Any = None) -> Iterator[Response]:
        call = _Call(self.conversation, contents, config)
        yield from map(
            call.collect, super().generate_content_stream(model=model, contents=call.contents, config=config)
        )
        call.record()


class _AsyncModels(AsyncModels):
    conversation: Conversation

    async def generate_content(self, *, model: str, contents: Any, config: Any = None) -> Response:
        call = await asyncio.to_thread(_Call, self.conversation, contents, config)
        response = call.collect(await super().generate_content(model=model, contents=call.contents, config=config))
        await asyncio.to_thread(call.record)
        return response

    async def generate_content_stream(
        self, *, model: str, contents: Any, config: Any = None
    ) -> AsyncIterator[Response]:
        call = await asyncio.to_thread(_Call, self.conversation, contents, config)
        chunks = await super().generate_content_stream(model=model, contents=call.contents, config=config)

        async def recording() -> AsyncIterator[Response]:
            async for chunk in chunks:
                yield call.collect(chunk)
            await asyncio.to_thread(call.record)

        return recording()


class _View:
    """Shares all that a client has, but for its `models`."""

    def __init__(self, original: Any, models: _Models | _AsyncModels, conversation: Conversation) -> None:
        models.conversation = conversation
        vars(self).update(vars(original), _models=models, _original=original)

    def __del__(self) -> None:
        """A client closes its connections when it is collected. These are the original's."""


class _AsyncClient(_View, AsyncClient):
    pass


class _Client(_View, Client):
    def __init__(self, original: Client, conversation: Conversation) -> None:
        super().__init__(original, _Models(original._api_client), conversation)
        self._aio = _AsyncClient(original.aio, _AsyncModels(original._api_client), conversation)

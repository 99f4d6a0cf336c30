"""Adds memory to the OpenAI and Anthropic clients, which are built alike.

Every way to call a model (`create`, `parse`, `stream`, raw responses, tool runners) ends in the client's `post`,
so that is the one method replaced, on a copy of the client.
"""

import asyncio
import inspect
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import aclosing, closing
from typing import Any

from pydantic import BaseModel

from .formats.common import Json, plain
from .turns.conversation import Conversation, Turn


class Call(ABC):
    """One request to a model. Making it opens the turn and rewrites the body."""

    turn: Turn
    body: Json

    @abstractmethod
    def __init__(self, conversation: Conversation, body: Json, host: str) -> None: ...

    @abstractmethod
    def replies(self, response: Any) -> list[Json]:
        """A whole response, as messages to store."""

    @abstractmethod
    def collect(self, event: Any) -> list[Json] | None:
        """Take in one streamed event. The one that completes the reply returns it, as messages to store."""

    def record(self, response: Any) -> None:
        self.turn.record(self.replies(response))


def listed(body: Json, field: str) -> list[Any]:
    """A list in a request body. It is put back, since it may have been an iterator."""
    if not body.get(field):
        return []
    body[field] = values = list(plain(body[field]))
    return values


def remembering_copy(client: Any, conversation: Conversation, calls: Mapping[str, type[Call]], **options: Any) -> Any:
    """A copy of a client, on the same connections, that treats requests to these paths as turns."""
    copy = type(client).copy(client, **options)
    post, host = copy.post, copy.base_url.netloc.decode()

    def opener(path: str, arguments: Json) -> Callable[[], Call] | None:
        kind = calls.get(path.partition("?")[0])
        return kind and (lambda: kind(conversation, dict(arguments["body"]), host))

    def post_turn(path: str, **arguments: Any) -> Any:
        if not (open_call := opener(path, arguments)):
            return post(path, **arguments)
        call = open_call()
        response = post(path, **arguments | {"body": call.body})
        parsed = response.parse() if _is_raw(response) else response
        if arguments.get("stream"):
            parsed._iterator = _recording(parsed._iterator, call)
        else:
            call.record(parsed)
        return response

    async def apost_turn(path: str, **arguments: Any) -> Any:
        if not (open_call := opener(path, arguments)):
            return await post(path, **arguments)
        call = await asyncio.to_thread(open_call)
        response = await post(path, **arguments | {"body": call.body})
        parsed = response.parse() if _is_raw(response) else response
        parsed = await parsed if inspect.isawaitable(parsed) else parsed
        if arguments.get("stream"):
            parsed._iterator = _arecording(parsed._iterator, call)
        else:
            await asyncio.to_thread(call.record, parsed)
        return response

    copy.post = apost_turn if inspect.iscoroutinefunction(post) else post_turn
    copy.copy = copy.with_options = lambda **changes: remembering_copy(copy, conversation, calls, **changes)
    return copy


def _is_raw(response: object) -> bool:
    """Such a response parses its body once, so the caller later gets the same object."""
    return not isinstance(response, BaseModel) and hasattr(response, "http_response")


# The last event is recorded before it is passed on, because callers often stop reading there.
def _recording(events: Any, call: Call) -> Iterator[Any]:
    with closing(events):
        for event in events:
            if replies := call.collect(event):
                call.turn.record(replies)
            yield event


async def _arecording(events: Any, call: Call) -> AsyncIterator[Any]:
    async with aclosing(events):
        async for event in events:
            if replies := call.collect(event):
                await asyncio.to_thread(call.turn.record, replies)
            yield event

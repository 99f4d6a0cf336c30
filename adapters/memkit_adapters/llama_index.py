"""Memory for LlamaIndex agents and chat engines."""

import base64
from typing import Any, Self

from pydantic import PrivateAttr

from memkit import MemoryManager

from .extras import needs_extra
from .formats.common import (
    Json,
    as_object,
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
from .turns.conversation import Conversation
from .turns.inbox import Inbox

with needs_extra("llama-index"):
    from llama_index.core.base.llms.types import (
        ChatMessage,
        ContentBlock,
        DocumentBlock,
        ImageBlock,
        TextBlock,
        ToolCallBlock,
    )
    from llama_index.core.memory import BaseMemory

_PROVIDER = "llama-index"
_ROLES = {"model": "assistant", "chatbot": "assistant", "function": "tool"}


class MemkitMemory(BaseMemory):
    """Pass it as `memory`. It serves one run at a time.

    A memory is not shown the system prompt or the tools, so give their text as `reserved` to have it counted.
    """

    _inbox: Inbox = PrivateAttr()
    _reserved: str = PrivateAttr()
    # The turn in progress. Its steps are the framework's own objects, with their providers' fields.
    _head: list[ChatMessage] = PrivateAttr(default_factory=list)
    _steps: list[ChatMessage] = PrivateAttr(default_factory=list)

    def __init__(self, memory: MemoryManager, *, user_id: str, session_id: str, reserved: str = "") -> None:
        super().__init__()
        self._inbox = Inbox(Conversation(memory, user_id, session_id))
        self._reserved = reserved

    @classmethod
    def class_name(cls) -> str:
        return "MemkitMemory"

    @classmethod
    def from_defaults(cls, **kwargs: Any) -> Self:
        return cls(**kwargs)

    def get(self, input: str | None = None, **kwargs: Any) -> list[ChatMessage]:
        inbox = self._inbox
        begun, turn = inbox.turn, inbox.open(system=self._reserved)
        if turn and not begun:
            self._head, self._steps = [_native(message) for message in turn.before_steps], []
        if turn and (not input or inbox.waiting or text_of(turn.head[-1]["content"]).endswith(input)):
            return self._head + self._steps
        if not input:
            return self.get_all()
        # Some chat engines ask before they put the question, and add it to the prompt themselves.
        conversation = inbox.conversation
        prompt = conversation.memory.build_prompt(input, **conversation.ids, system=self._reserved)
        *window, question = prompt.messages[bool(self._reserved) :]
        blocks = question["content"].removesuffix(input)
        return [_native(message) for message in window + [question | {"content": blocks}] * bool(blocks)]

    def get_all(self) -> list[ChatMessage]:
        return [_native(message) for message in self._inbox.history()]

    def put(self, message: ChatMessage) -> None:
        self.put_messages([message])

    def put_messages(self, messages: list[ChatMessage]) -> None:
        self._inbox.add([_stored(message) for message in messages])
        if self._inbox.turn:
            self._steps += messages

    def set(self, messages: list[ChatMessage]) -> None:
        """Takes a resent history: what the session lacks of it is stored, and nothing is deleted."""
        self._inbox.resend([_stored(message) for message in messages])

    def reset(self) -> None:
        self._inbox.clear()


def _stored(message: ChatMessage) -> Json:
    role, extras = _ROLES.get(message.role.value, message.role.value), message.additional_kwargs
    if role == "assistant":
        blocks = [block for block in message.blocks if isinstance(block, ToolCallBlock)]
        calls = [tool_call(block.tool_call_id or "", block.tool_name, block.tool_kwargs) for block in blocks]
        calls = calls or [tool_call(*call) for call in calls_of({"tool_calls": plain(extras.get("tool_calls"))})]
        return assistant_message([text_part(text)] if (text := message.content) else [], calls)
    content = content_of([_stored_part(block) for block in message.blocks if block.block_type != "cache"])
    if role == "tool":
        return tool_message(extras.get("tool_call_id", ""), content)
    return {"role": role, "content": content}


def _stored_part(block: ContentBlock) -> Json:
    if isinstance(block, TextBlock):
        return text_part(block.text)
    if isinstance(block, ImageBlock) and block.url:
        return image_part(str(block.url))
    if isinstance(block, ImageBlock):
        return media_part(block.image_mimetype or "image/png", plain(block.resolve_image()))
    return opaque("file", _PROVIDER, block.model_dump(mode="json", exclude_none=True))


def _native(message: Json) -> ChatMessage:
    blocks = native_parts(message, _PROVIDER, lambda text: TextBlock(text=text), _media)
    calls = calls_of(message)
    blocks += [
        ToolCallBlock(tool_call_id=id_, tool_name=name, tool_kwargs=as_object(args)) for id_, name, args in calls
    ]
    extras = {"tool_call_id": message["tool_call_id"]} if message["role"] == "tool" else {}
    return ChatMessage(role=message["role"], blocks=blocks, additional_kwargs=extras)


def _media(part: Json) -> ContentBlock | None:
    inline, url = inline_data(part), image_url(part)
    if inline and url:
        return ImageBlock(image=base64.b64decode(inline[1]), image_mimetype=inline[0])
    if inline and inline[0] == "application/pdf":
        return DocumentBlock(data=base64.b64decode(inline[1]), document_mimetype=inline[0])
    return ImageBlock(url=url) if url else None

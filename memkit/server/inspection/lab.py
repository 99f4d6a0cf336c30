"""A prompt built for looking at, and cut into its blocks."""

import json
import re

from pydantic import BaseModel

from ...manager import MemoryManager
from ...messages import ChatMessage, is_text, starts_turn, text_of
from ...prompt.blocks import without_blocks
from ...prompt.builder import PromptBuilder, Request
from ...prompt.prompt import Prompt
from .dry_run import UnsavedSummaries

_TAGGED = re.compile(r"<(\w+)>.*?</\1>\n\n", re.DOTALL)


class Block(BaseModel):
    """A stretch of the prompt. `name` is the field of the prompt's `tokens` that counts it."""

    name: str
    role: str
    text: str


def preview(memory: MemoryManager, request: Request) -> Prompt:
    return PromptBuilder(memory._database, memory.settings, UnsavedSummaries(memory), memory._memory).build(request)


def split_into_blocks(prompt: Prompt) -> list[Block]:
    question = max((n for n, message in enumerate(prompt.messages) if starts_turn(message)), default=0)
    blocks = []
    for n, message in enumerate(prompt.messages):
        role, own = message["role"], without_blocks(message)
        for found in _TAGGED.finditer(text_of(message).removesuffix(text_of(own))):
            blocks.append(Block(name="facts" if found[1] == "memory" else found[1], role=role, text=found[0]))
        name = "system" if role in ("system", "developer") else "history" if n < question else "question"
        blocks.append(Block(name=name, role=role, text=readable(own)))
    return blocks


def readable(message: ChatMessage) -> str:
    """A message's text, then the kind of each other part, then its tool calls."""
    content = message.get("content")
    others = [f"[{part['type']}]" for part in content if not is_text(part)] if isinstance(content, list) else []
    calls = [json.dumps(call, ensure_ascii=False) for call in message.get("tool_calls") or ()]
    return "\n".join(filter(None, [text_of(message), *others, *calls]))

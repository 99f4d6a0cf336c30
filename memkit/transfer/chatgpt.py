"""ChatGPT's conversations.json, in which a conversation is a tree: each edit or retry starts a branch."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ConfigDict

from ..errors import InvalidInput

_SPOKEN = ("text", "multimodal_text")


class _Lenient(BaseModel):
    model_config = ConfigDict(hide_input_in_errors=True, defer_build=True)


class _Author(_Lenient):
    role: str


class _Content(_Lenient):
    content_type: str = "text"
    parts: list[Any] | None = None


class _Message(_Lenient):
    author: _Author
    content: _Content | None = None
    create_time: Any = None
    recipient: str | None = None
    metadata: dict[str, Any] | None = None

    def text(self) -> str:
        """What the user saw in the chat: no tool traffic, reasoning, hidden context or images."""
        hidden = (self.metadata or {}).get("is_visually_hidden_from_conversation")
        if hidden or self.author.role not in ("user", "assistant") or self.recipient not in (None, "all"):
            return ""
        parts = self.content.parts if self.content and self.content.content_type in _SPOKEN else None
        texts = (part.get("text") if isinstance(part, dict) else part for part in parts or ())  # a dict is speech
        return "\n".join(text for text in texts if isinstance(text, str) and text.strip())


class _Node(_Lenient):
    message: _Message | None = None
    parent: str | None = None


class _Tree(_Lenient):
    mapping: dict[str, _Node]
    current_node: str | None = None


def shown_messages(conversation: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The branch that the user was last on, as OpenAI-style messages with their times."""
    tree = _Tree.model_validate(conversation)
    branch: dict[str, _Node] = {}
    node_id = tree.current_node or _last_leaf(tree)
    while node_id is not None:
        if node_id in branch or node_id not in tree.mapping:
            raise InvalidInput("the conversation's mapping is broken: a node is missing, or is its own ancestor")
        branch[node_id] = tree.mapping[node_id]
        node_id = branch[node_id].parent
    for node_id, node in reversed(branch.items()):
        if (message := node.message) and (text := message.text()):
            yield {"role": message.author.role, "content": text, "id": node_id, "create_time": message.create_time}


def _last_leaf(tree: _Tree) -> str | None:
    parents = {node.parent for node in tree.mapping.values()}
    return next((node_id for node_id in reversed(tree.mapping) if node_id not in parents), None)

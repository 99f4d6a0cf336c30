"""Messages as a person reads them."""

from collections.abc import Mapping
from typing import Any


def readable(message: Mapping[str, Any]) -> str:
    """A message's text, with a short label for each thing in it that is not text."""
    content = message.get("content") or []
    parts = [content] if isinstance(content, str) else [part.get("text") or f"[{part['type']}]" for part in content]
    for call in message.get("tool_calls") or ():
        function = call.get("function")
        named = isinstance(function, dict)
        parts.append(f"[calls {function.get('name')} {function.get('arguments', '')}]" if named else "[calls a tool]")
    return (f"{message['name']}: " if message.get("name") else "") + "\n".join(parts)

"""Reads chats from other products: OpenAI-style messages, however they are grouped, and ChatGPT's export."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from ..errors import InvalidInput
from ..limits import check_id
from ..messages import ChatMessage, parse_messages
from ..prompt.blocks import without_blocks
from ..settings import aware
from . import chatgpt, receipts
from .json_stream import Item, blaming

_TIME_KEYS = ("timestamp", "created_at", "create_time", "said_at")
_SESSION_KEYS = ("session_id", "conversation_id")
_TIME = TypeAdapter(datetime)


class Said(NamedTuple):
    message: ChatMessage
    at: datetime | None


class Conversation(NamedTuple):
    user_id: str
    session_id: str
    messages: list[Said]


def read_conversations(items: Iterable[Item], user_id: str | None) -> Iterator[Conversation]:
    """`user_id` owns the conversations that name no user."""
    for (loose, _), group in groupby(items, lambda item: (_is_message(item.value), item.array)):
        if loose:
            yield from _from_loose_messages(group, user_id)
            continue
        for item in group:
            with blaming(item.place):
                conversation = _from_record(item.value, user_id)
            yield conversation


def _is_message(value: object) -> bool:
    return isinstance(value, dict) and "messages" not in value and bool({"role", "content"} & value.keys())


def _from_loose_messages(items: Iterable[Item], user_id: str | None) -> Iterator[Conversation]:
    """A log of messages, in which each may name its user and its session."""
    drafts: dict[tuple[str, str | None], _Draft] = {}
    for item in items:
        with blaming(item.place):
            key = _owner(item.value, user_id), _id(item.value, _SESSION_KEYS)
            drafts.setdefault(key, _Draft(None)).add(item.value)
    for key, draft in drafts.items():
        yield draft.finish(*key)


def _from_record(value: Any, user_id: str | None) -> Conversation:
    record = {"messages": value} if isinstance(value, list) else value if isinstance(value, dict) else {}
    messages = list(chatgpt.shown_messages(record)) if "mapping" in record else record.get("messages")
    if not isinstance(messages, list):
        raise InvalidInput(
            'expected a message, a list of messages, an object with "messages", a ChatGPT conversation, '
            "or the header of a memkit export"
        )
    draft = _Draft(_time(record))
    for n, message in enumerate(messages, start=1):
        with blaming(f"message {n}"):
            draft.add(message)
    return draft.finish(_owner(record, user_id), _id(record, (*_SESSION_KEYS, "id")))


class _Draft:
    def __init__(self, started: datetime | None) -> None:
        self._at = started
        self._messages: list[Said] = []
        self._by_id: dict[str, ChatMessage] = {}

    def add(self, given: object) -> None:
        """A message without a time takes that of the one before it."""
        if not isinstance(given, dict):
            raise InvalidInput("a message must be an object with a role")
        self._at = _time(given) or self._at
        fields = {key: value for key, value in given.items() if key not in (*_TIME_KEYS, *_SESSION_KEYS, "user_id")}
        if message_id := _id(fields, ("id",)):
            fields["id"] = message_id
        try:
            message = without_blocks(parse_messages(fields)[0])
        except InvalidInput as error:
            raise InvalidInput(str(error).replace("message 1", "the message")) from None
        if message_id and message_id in self._by_id:
            if self._by_id[message_id] != message:
                raise InvalidInput("its id already belongs to a different message in this conversation")
            return
        self._by_id |= {message_id: message} if message_id else {}
        self._messages.append(Said(message, self._at))

    def finish(self, user_id: str, session_id: str | None) -> Conversation:
        """A conversation without an id is named after its content."""
        first = next((said.at for said in self._messages if said.at), None)
        messages = [Said(said.message, said.at or first) for said in self._messages]
        if session_id is None:
            session_id = "imported-" + receipts.mark([(m, at and at.timestamp()) for m, at in messages])
        return Conversation(user_id, session_id, messages)


def _owner(record: dict[str, Any], user_id: str | None) -> str:
    if owner := _id(record, ("user_id",)) or user_id:
        return owner
    raise InvalidInput("this chat names no user; say whose it is with user_id (--user on the command line)")


def _id(record: dict[str, Any], keys: Iterable[str]) -> str | None:
    """Ids that come from a database are often integers."""
    for key in keys:
        if (value := record.get(key)) is not None:
            return check_id(key, str(value) if type(value) is int else value)
    return None


def _time(record: dict[str, Any]) -> datetime | None:
    for key in _TIME_KEYS:
        if record.get(key):
            try:
                return aware(_TIME.validate_python(record[key]))
            except (ValidationError, ValueError, OverflowError):
                raise InvalidInput(f"{key} must be ISO 8601, as in 2025-03-09T18:30:00Z, or Unix time") from None
    return None

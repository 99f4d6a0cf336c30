"""Reads chats from other products: OpenAI-style messages, however they are grouped, and ChatGPT's export."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import groupby
from typing import Any, NamedTuple

from pydantic import TypeAdapter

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
_FIRST_YEAR = 1980  # 20250309 would otherwise be read as a Unix time in 1970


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
            yield from _from_log(((item.place, item.value) for item in group), user_id, None, None)
        else:
            for item in group:
                yield from _from_record(item, user_id)


def _is_message(value: object) -> bool:
    return isinstance(value, dict) and "messages" not in value and bool({"role", "content"} & value.keys())


def _from_record(item: Item, user_id: str | None) -> Iterator[Conversation]:
    value = item.value
    record = {"messages": value} if isinstance(value, list) else value if isinstance(value, dict) else {}
    with blaming(item.place):
        messages = list(chatgpt.shown_messages(record)) if "mapping" in record else record.get("messages")
        if not isinstance(messages, list):
            raise InvalidInput(
                'expected a message, a list of messages, an object with "messages", a ChatGPT conversation, '
                "or the header of a memkit export"
            )
        defaults = _id(record, ("user_id",)) or user_id, _id(record, (*_SESSION_KEYS, "id")), _time(record)
    return _from_log(((f"{item.place}, message {n}", message) for n, message in enumerate(messages, 1)), *defaults)


def _from_log(
    entries: Iterable[tuple[str, Any]], user_id: str | None, session_id: str | None, started: datetime | None
) -> Iterator[Conversation]:
    """Messages, with their places in the file. Each may name its own user, session and time.

    One that names no user, such as a reply, belongs with the message before it in its session.
    """
    logs: dict[str | None, list[tuple[str, str | None, Said]]] = {}
    for place, given in entries:
        with blaming(place):
            if not isinstance(given, dict):
                raise InvalidInput("a message must be an object with a role")
            entry = place, _id(given, ("user_id",)), Said(_message(given), _time(given))
            logs.setdefault(_id(given, _SESSION_KEYS) or session_id, []).append(entry)
    for session, log in logs.items():
        owner = next((named for _, named, _ in log if named), user_id)
        at = started or next((said.at for _, _, said in log if said.at), None)
        owned: dict[str, dict[object, Said]] = {}
        for n, (place, named, said) in enumerate(log):
            owner, at = named or owner, said.at or at
            if owner is None:
                raise InvalidInput(f"{place}: the chat names no user; give one as user_id (--user on the command line)")
            first = owned.setdefault(owner, {}).setdefault(said.message.get("id") or n, Said(said.message, at))
            if first.message != said.message:
                raise InvalidInput(f"{place}: its id already belongs to a different message in this conversation")
        for owner, messages in owned.items():
            yield Conversation(owner, session or _name_after(messages.values()), list(messages.values()))


def _message(given: dict[str, Any]) -> ChatMessage:
    fields = {key: value for key, value in given.items() if key not in (*_TIME_KEYS, *_SESSION_KEYS, "user_id")}
    if message_id := _id(fields, ("id",)):
        fields["id"] = message_id
    try:
        return without_blocks(parse_messages(fields)[0])
    except InvalidInput as error:
        raise InvalidInput(str(error).replace("message 1", "the message")) from None


def _name_after(messages: Iterable[Said]) -> str:
    return "imported-" + receipts.mark([(message, at and at.timestamp()) for message, at in messages])


def _id(record: dict[str, Any], keys: Iterable[str]) -> str | None:
    """Ids that come from a database are often numbers, and a data frame writes 7 as 7.0."""
    for key in keys:
        if (value := record.get(key)) is not None:
            whole = type(value) is int or (type(value) is float and value.is_integer())
            return check_id(key, str(int(value)) if whole else value)
    return None


def _time(record: dict[str, Any]) -> datetime | None:
    for key in _TIME_KEYS:
        if record.get(key):
            with suppress(ValueError, OverflowError):
                if (moment := aware(_TIME.validate_python(record[key]))).year >= _FIRST_YEAR:
                    return moment
            raise InvalidInput(f"{key} must be ISO 8601, as in 2025-03-09T18:30:00Z, or Unix time, and after 1979")
    return None

"""Reads an export, and checks all that the store would refuse or trip over."""

from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, PositiveInt, TypeAdapter

from .. import limits
from ..errors import InvalidInput
from ..messages import parse_messages, to_json
from ..models.embedders import TOKEN
from . import records
from .json_stream import Item, blaming
from .records import Bundle, End, FactRecord, MessageRecord, ReceiptRecord, SessionRecord, TombstoneRecord, UserRecord

_Owned = SessionRecord | MessageRecord | FactRecord | TombstoneRecord | ReceiptRecord


class _Versioned(BaseModel):
    """All that a newer header is sure to share with this version's."""

    version: PositiveInt


@cache
def _adapter() -> TypeAdapter[UserRecord | _Owned | End]:
    return TypeAdapter(Annotated[UserRecord | _Owned | End, Field(discriminator="type")])


def read_header(item: Item) -> records.Header | None:
    """None if the file that starts with this item is not an export."""
    value: Any = item.value
    if not isinstance(value, dict) or value.get("format") != records.FORMAT:
        return None
    with blaming(item.place):
        if _Versioned.model_validate(value).version > records.VERSION:
            raise InvalidInput(f"this export is from a newer memkit; this one reads versions up to {records.VERSION}")
        return records.Header.model_validate(value)


def read_bundles(header: records.Header, items: Iterator[Item]) -> Iterator[Bundle]:
    """Each user's data, from the items after the header."""
    builder: _Builder | None = None
    seen: set[str] = set()
    line = 1
    for count, item in enumerate(items, start=1):
        line = item.line
        with blaming(item.place):
            record = _adapter().validate_python(item.value)
            if not isinstance(record, UserRecord | End):
                if builder is None:
                    raise InvalidInput(f"a {record.type} record must follow a user record")
                builder.add(record)
                continue
            if isinstance(record, UserRecord) and record.user_id in seen:
                raise InvalidInput("this user appears twice")
            if isinstance(record, End) and record.records != count:
                raise InvalidInput(f"the export should have {record.records} records before its end, but has {count}")
        if builder:
            yield builder.bundle
        if isinstance(record, End):
            if extra := next(items, None):
                raise InvalidInput(f"{extra.place}: more follows the end of the export; import one file at a time")
            return
        seen.add(record.user_id)
        builder = _Builder(record, len(header.probe))
    raise InvalidInput(f"line {line}: the export stops here without its end record, so it was truncated")


class _Builder:
    def __init__(self, user: UserRecord, dimensions: int) -> None:
        self.bundle = Bundle(user)
        self._dimensions = dimensions
        self._taken: set[tuple[object, ...]] = set()

    def add(self, record: _Owned) -> None:
        if isinstance(record, SessionRecord):
            self._add_session(record)
        elif isinstance(record, MessageRecord):
            self._add_message(record)
        elif isinstance(record, FactRecord):
            self._add_fact(record)
        elif isinstance(record, TombstoneRecord):
            self._within_counter(record.through)
            self.bundle.tombstones.append(record)
        else:
            self.bundle.receipts.append(record)

    def _add_session(self, session: SessionRecord) -> None:
        self._within_counter(session.session, session.prose_through)
        self._once("session number", session.session)
        self._once("session_id", session.session_id)
        to_json("session state", session.state, limits.MAX_STATE_BYTES)
        self.bundle.sessions[session.session] = session, []

    def _add_message(self, message: MessageRecord) -> None:
        if message.session not in self.bundle.sessions:
            raise InvalidInput("a message must follow the record of its session")
        _, earlier = self.bundle.sessions[message.session]
        if earlier and message.seq < earlier[-1].seq:
            raise InvalidInput("a session's messages must be in order")
        self._within_counter(message.seq)
        self._once("seq", message.seq)
        self._once("message_id", message.message_id, message.session)
        parse_messages(message.message)
        earlier.append(message)

    def _add_fact(self, fact: FactRecord) -> None:
        self._within_counter(fact.session, fact.seq, *(seq for seq, _ in fact.sources))
        self._once("fact id", fact.id)
        sized = len(fact.vector) in (0, 2 * self._dimensions) and len(fact.tokens) % TOKEN.itemsize == 0
        if not sized or not np.isfinite(np.frombuffer(fact.vector, "<f2")).all():
            raise InvalidInput("the fact's vector is damaged; remove its vector and tokens to have it embedded again")
        self.bundle.facts[fact.id] = fact

    def _once(self, name: str, value: object, within: int = 0) -> None:
        if value is not None and (name, value, within) in self._taken:
            raise InvalidInput(f"an earlier record has the same {name}")
        self._taken.add((name, value, within))

    def _within_counter(self, *numbers: int) -> None:
        if max(numbers) > self.bundle.user.counter:
            raise InvalidInput("the record has a number above its user's counter")

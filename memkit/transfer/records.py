"""The export format: JSON Lines, one record to a line. Every later version must go on reading it.

A header comes first and an end record last. Between them, each user's record is followed by all that is theirs.
Sessions and messages are numbered by the user's counter, as in the store.
"""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, FiniteFloat

from .. import limits
from ..messages import ChatMessage
from ..storage.facts import Pin
from ..text.unicode import storable

FORMAT: Literal["memkit-export"] = "memkit-export"
VERSION = 1

Id = Annotated[str, AfterValidator(lambda value: limits.check_id("an id", value))]
Text = Annotated[str, AfterValidator(storable)]
Number = Annotated[int, Field(ge=0, le=2**48)]
Seconds = Annotated[FiniteFloat, Field(ge=-6.214e10, le=2.5341e11)]  # since 1970, in the years 1 to 9999
Keyword = Annotated[int, Field(ge=0, lt=2**32)]


class Record(BaseModel):
    model_config = ConfigDict(
        extra="forbid", hide_input_in_errors=True, defer_build=True, ser_json_bytes="base64", val_json_bytes="base64"
    )


class Header(Record):
    format: Literal["memkit-export"] = FORMAT
    version: int = VERSION
    embedder: str | None = None
    probe: list[FiniteFloat] = []  # identifies the model that made the vectors


class UserRecord(Record):
    type: Literal["user"] = "user"
    user_id: Id
    counter: Number


class SessionRecord(Record):
    type: Literal["session"] = "session"
    session: Number
    session_id: Id | None  # None if it has ended, and is kept only until it has been learned from
    created_at: Seconds
    updated_at: Seconds
    expires_at: Seconds | None
    state: dict[str, Any] = {}
    frame: Annotated[Text, Field(max_length=16)] = ""
    prose: Text = ""  # an LLM's summary. The extractive one is made again from the transcript.
    prose_through: Number = 0


class Pending(Record):
    llm_until: Seconds | None = None
    screened: bool = False


class MessageRecord(Record):
    type: Literal["message"] = "message"
    session: Number
    seq: Number
    message_id: Id | None = None
    said_at: AwareDatetime
    message: ChatMessage
    pending: Pending | None = None  # set until it has been learned from


class FactRecord(Record):
    type: Literal["fact"] = "fact"
    id: Annotated[str, Field(pattern=r"^[\w-]{1,32}$")]
    text: Annotated[Text, Field(min_length=1)]
    speaker: Text | None = None
    said_at: AwareDatetime
    confirmed_at: Seconds
    session: Number
    seq: Number
    part: Annotated[int, Field(ge=0, lt=2**31)]
    sources: list[tuple[Number, Id]] = []
    pin: Pin = Pin.NONE
    expires_at: Seconds | None = None
    replaced_by: Annotated[Id, Field(max_length=32)] | None = None
    forgotten_at: Seconds | None = None
    cues: list[Keyword] = []
    vector: bytes = b""  # may be left out, with the tokens: the text is then embedded again
    tokens: bytes = b""


class TombstoneRecord(Record):
    type: Literal["tombstone"] = "tombstone"
    fact_id: Annotated[Id, Field(max_length=32)] | None
    through: Number
    keywords: list[Keyword]


class ReceiptRecord(Record):
    type: Literal["receipt"] = "receipt"
    scope: Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
    marks: list[str]


class End(Record):
    type: Literal["end"] = "end"
    records: int  # how many came before it, the header included


@dataclass
class Bundle:
    """All that an export holds about one user."""

    user: UserRecord
    sessions: dict[int, tuple[SessionRecord, list[MessageRecord]]] = field(default_factory=dict)
    facts: dict[str, FactRecord] = field(default_factory=dict)
    tombstones: list[TombstoneRecord] = field(default_factory=list)
    receipts: list[ReceiptRecord] = field(default_factory=list)

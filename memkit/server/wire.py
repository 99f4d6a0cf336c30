"""The types that routes share, and how a result becomes JSON."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Generic, TypeVar

from fastapi import Depends, Query, Request, Response
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field
from pydantic_core import to_jsonable_python

from ..limits import MAX_ID_CHARS
from ..manager import MemoryManager
from ..text.unicode import encodable

MAX_PAGE = 1_000

Item = TypeVar("Item")

# Ids travel in the query or the body. In a path, clients and proxies would rewrite their slashes and dots.
Id = Annotated[str, Field(min_length=1, max_length=MAX_ID_CHARS)]
Moment = Annotated[AwareDatetime, Field(gt=datetime(1900, 1, 1, tzinfo=UTC), lt=datetime(9000, 1, 1, tzinfo=UTC))]
JsonObject = dict[str, Any]
Offset = Annotated[int, Query(ge=0)]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]


async def _memory(request: Request) -> MemoryManager:
    memory: MemoryManager = request.app.state.memory
    return memory


Memory = Annotated[MemoryManager, Depends(_memory)]


class Body(BaseModel):
    """A misspelled field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class AboutUser(Body):
    user_id: Id


class AboutSession(AboutUser):
    session_id: Id


class Page(BaseModel, Generic[Item]):
    """Part of a list, and the length of the whole."""

    items: list[Item]
    total: int


def page(items: Sequence[Item], offset: int = 0, limit: int | None = None) -> Page[Item]:
    return Page(items=list(items[offset:][:limit]), total=len(items))


class ModelResponse(Response):
    """For results that hold stored messages. These may have half of a surrogate pair, which pydantic's JSON refuses."""

    media_type = "application/json"

    def render(self, content: BaseModel) -> bytes:
        text = json.dumps(content.model_dump(), default=to_jsonable_python, ensure_ascii=False, separators=(",", ":"))
        return encodable(text).encode()

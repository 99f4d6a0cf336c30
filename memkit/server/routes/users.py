"""Whole users: list, export and erase."""

import io

from fastapi import APIRouter, Response
from pydantic import BaseModel

from ..wire import Id, Limit, Memory, Offset, Page, page

router = APIRouter(tags=["users"])


class Erased(BaseModel):
    """How much was removed."""

    facts: int
    sessions: int
    messages: int


class JsonLines(Response):
    media_type = "application/x-ndjson"


@router.get("/users")
def list_users(memory: Memory, contains: str = "", offset: Offset = 0, limit: Limit = 100) -> Page[str]:
    """The ids of users, in order. `contains` ignores case."""
    wanted = contains.casefold()
    return page([user_id for user_id in memory.users() if wanted in user_id.casefold()], offset, limit)


@router.delete("/users")
def erase_user(user_id: Id, memory: Memory) -> Erased:
    """Remove everything about a user. Prompts built before this can no longer be recorded."""
    return Erased(**memory.erase(user_id=user_id)._asdict())


@router.get("/export", response_class=Response, responses={200: {"content": {JsonLines.media_type: {}}}})
def export_user(user_id: Id, memory: Memory) -> Response:
    """Everything about a user, as the JSON Lines that `memkit import` reads."""
    lines = io.BytesIO()
    memory.export(lines, user_id=user_id)
    return JsonLines(lines.getvalue())

"""Sessions, their messages and their scratch state."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import RootModel

from ...errors import NotFound
from ...limits import MAX_BATCH_MESSAGES
from ...session.transcripts import SessionInfo, StoredMessage
from ..wire import AboutSession, Id, JsonObject, Limit, Memory, ModelResponse, Moment, Offset, Page, page

router = APIRouter(tags=["sessions"])


class NewMessages(AboutSession):
    messages: list[JsonObject]
    """In the OpenAI chat shape. A message with an `id` that the session already has is ignored."""
    at: Moment | None = None
    """When they were said."""
    learn: bool = True


class State(RootModel[JsonObject]):
    """A session's scratch state. It expires with the session, and never reaches a prompt."""


class Transcript(RootModel[list[StoredMessage]]):
    """Messages, oldest first."""


@router.get("/sessions")
def list_sessions(user_id: Id, memory: Memory, offset: Offset = 0, limit: Limit = 100) -> Page[SessionInfo]:
    """A user's live sessions, most recently written first."""
    return page(memory.sessions(user_id=user_id), offset, limit)


@router.delete("/sessions", status_code=204)
def end_session(user_id: Id, session_id: Id, memory: Memory) -> None:
    """End a session now, as expiry would. Its facts stay."""
    if not memory.delete_session(user_id=user_id, session_id=session_id):
        raise NotFound("this user has no live session with that session_id")


@router.get("/messages", response_model=Transcript)
def list_messages(
    user_id: Id, session_id: Id, memory: Memory, last: Annotated[int | None, Query(ge=1, le=MAX_BATCH_MESSAGES)] = None
) -> Response:
    """The live transcript, or its `last` messages. Empty once the session has expired."""
    return ModelResponse(Transcript(memory.transcript(user_id=user_id, session_id=session_id, last=last)))


@router.post("/messages", status_code=204)
def append_messages(body: NewMessages, memory: Memory) -> None:
    """Store messages directly, all or none."""
    memory.append(**dict(body))


@router.get("/state", response_model=State)
def read_state(user_id: Id, session_id: Id, memory: Memory) -> Response:
    """A session's scratch state."""
    return ModelResponse(State(memory.state(user_id=user_id, session_id=session_id)))


@router.patch("/state", response_model=State)
def update_state(user_id: Id, session_id: Id, values: JsonObject, memory: Memory) -> Response:
    """Merge values into the scratch state, atomically. Null removes a key."""
    return ModelResponse(State(memory.update_state(values, user_id=user_id, session_id=session_id)))

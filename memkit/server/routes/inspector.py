"""What the inspector shows beyond the rest of the API. None of it changes a session."""

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from ...prompt.builder import Request
from ..inspection.lab import Block, preview, split_into_blocks
from ..inspection.origins import trace
from ..inspection.replay import SessionView, view_session
from ..wire import MAX_PAGE, AboutUser, Id, Memory, ModelResponse
from .turns import BuiltPrompt, PromptRequest

router = APIRouter(prefix="/inspect", tags=["inspector"])


class Preview(BaseModel):
    prompt: BuiltPrompt
    blocks: list[Block]
    max_prompt_tokens: int


class FactIds(AboutUser):
    fact_ids: list[Id] = Field(max_length=MAX_PAGE)


@router.post("/prompt", response_model=Preview)
def preview_prompt(body: PromptRequest, memory: Memory) -> Response:
    """The prompt that `/v1/prompts` would build, cut into its blocks. Not even the session's summary is stored."""
    prompt = preview(memory, Request(**dict(body)))
    most = memory.settings.max_prompt_tokens
    return ModelResponse(
        Preview(prompt=BuiltPrompt.of(prompt), blocks=split_into_blocks(prompt), max_prompt_tokens=most)
    )


@router.get("/session", response_model=SessionView)
def inspect_session(user_id: Id, session_id: Id, memory: Memory) -> Response:
    """A session's summary, window and tokens per turn, under this server's settings."""
    return ModelResponse(view_session(memory, user_id, session_id))


@router.post("/origins")
def trace_facts(body: FactIds, memory: Memory) -> dict[str, str]:
    """By fact id, the session where it was first said. Facts with no live session are left out."""
    return trace(memory, body.user_id, body.fact_ids)

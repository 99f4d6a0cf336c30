"""A turn: build its prompt, then record it."""

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import ConfigDict, field_serializer
from typing_extensions import TypedDict

from ...prompt.prompt import FactDecision, Prompt
from ..wire import AboutSession, Body, Id, JsonObject, Memory

router = APIRouter(tags=["turns"])


class PromptRequest(AboutSession):
    message: str | JsonObject | None
    """Text, or one user message in the OpenAI chat shape. Null continues the session's last turn."""
    system: str | None = None
    context: tuple[str, ...] = ()
    """Retrieved passages, best first."""
    tools: tuple[JsonObject, ...] = ()
    """Tool schemas. They are only counted."""


class Decision(TypedDict):
    """Why a candidate fact was or was not injected."""

    fact_id: str
    text: str
    score: float
    injected: bool
    reason: str


class BuiltPrompt(Prompt):
    """Send `messages` to the model, then post this object to `/v1/turns` with the reply."""

    model_config = ConfigDict(defer_build=False)

    @classmethod
    def of(cls, prompt: Prompt) -> "BuiltPrompt":
        return cls.model_construct(**vars(prompt))

    @field_serializer("decisions")
    def _with_field_names(self, decisions: list[FactDecision]) -> list[Decision]:
        named: list[Any] = [decision._asdict() for decision in decisions]
        return named


class PromptReceipt(AboutSession):
    """A built prompt. These fields are all that recording reads, so the others may be left out."""

    model_config = ConfigDict(extra="ignore")

    turn_id: Id
    question: JsonObject | None
    erasures: int


class TurnRequest(Body):
    prompt: PromptReceipt
    reply: str | JsonObject | list[JsonObject]
    """Text, an assistant message, or a whole tool loop's messages."""
    learn: bool = True


@router.post("/prompts", response_model=BuiltPrompt)
async def build_prompt(body: PromptRequest, memory: Memory, request: Request) -> Response:
    """The messages to send for a user's new message. The transcript is not changed, so a retry is safe."""
    prompt = await memory.abuild_prompt(**dict(body))
    request.app.state.metrics.count(prompt)
    return Response(BuiltPrompt.of(prompt).model_dump_json(), media_type="application/json")


@router.post("/turns", status_code=204)
def record_turn(body: TurnRequest, memory: Memory) -> None:
    """Store the user's own message and the reply, once. Any server on the same store can do it."""
    memory.record(Prompt.model_construct(**dict(body.prompt)), body.reply, learn=body.learn)

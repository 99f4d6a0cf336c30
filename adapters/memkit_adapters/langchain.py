"""Memory for LangChain's `create_agent`."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Annotated, Any, NotRequired

from memkit import MemoryManager

from .extras import needs_extra
from .formats import chat
from .formats.common import Json, as_object, assistant_message, calls_of, text_part, tool_call
from .turns.conversation import Conversation, Id, Turn
from .turns.held import Held

with needs_extra("langchain"):
    from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
    from langchain.agents.middleware.types import PrivateStateAttr
    from langchain_core.messages import (
        AIMessage,
        AnyMessage,
        HumanMessage,
        SystemMessage,
        ToolMessage,
        convert_to_openai_messages,
    )
    from langgraph.runtime import Runtime

_PROVIDER = "langchain"


class _State(AgentState[Any]):
    memkit_question: NotRequired[Annotated[str | None, PrivateStateAttr]]
    """The id of the message that began this run. Middleware may add other human messages later."""


class MemkitMiddleware(AgentMiddleware[_State, Any]):
    """Makes each run a turn. An id may be a function of the run's `Runtime`, so that one agent serves everybody."""

    state_schema = _State

    def __init__(self, memory: MemoryManager, *, user_id: Id[Runtime[Any]], session_id: Id[Runtime[Any]]) -> None:
        self._conversation: Callable[[Runtime[Any]], Conversation] = partial(
            Conversation.of_run, memory, user_id, session_id
        )

    def before_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        self._conversation(runtime).release()  # a run that failed leaves its prompt behind
        asked = (message.id for message in reversed(state["messages"]) if isinstance(message, HumanMessage))
        return {"memkit_question": next(asked, None)}

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(self._with_memory(request))

    def after_agent(self, state: _State, runtime: Runtime[Any]) -> None:
        conversation, question = self._conversation(runtime), state.get("memkit_question")
        asked, steps = _split(state["messages"], question)
        self._turn(conversation, question, asked).record(_stored(steps))

    async def abefore_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return self.before_agent(state, runtime)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return await handler(await asyncio.to_thread(self._with_memory, request))

    async def aafter_agent(self, state: _State, runtime: Runtime[Any]) -> None:
        await asyncio.to_thread(self.after_agent, state, runtime)

    def _with_memory(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        question = request.state.get("memkit_question")
        asked, steps = _split(request.messages, question)
        tools = [t if isinstance(t, dict) else [t.name, t.description, t.args] for t in request.tools]
        turn = self._turn(self._conversation(request.runtime), question, asked, request.system_prompt or "", tools)
        system: list[AnyMessage] = [message for message in asked if isinstance(message, SystemMessage)]
        return request.override(messages=[*system, *map(_native, chat.to_wire(turn.head, _PROVIDER)), *steps])

    def _turn(
        self,
        conversation: Conversation,
        question: object,
        asked: Sequence[AnyMessage],
        system: str = "",
        tools: Sequence[Any] = (),
    ) -> Turn:
        """The run's turn: opened at its first model call, and the same from then on."""
        if (held := conversation.held(question)) and held.prompt.question:
            return Turn(conversation, held.prompt)
        turn = conversation.open(_stored(asked), system=system, tools=tools)
        if turn.stored is None:
            conversation.hold(Held(turn.prompt, question))
        return turn


def _split(messages: Sequence[AnyMessage], question: object) -> tuple[Sequence[AnyMessage], Sequence[AnyMessage]]:
    """The messages up to the run's question, and those after it."""
    humans = [n + 1 for n, message in enumerate(messages) if isinstance(message, HumanMessage)]
    end = next((n for n in humans if messages[n - 1].id == question), max(humans, default=0))
    return messages[:end], messages[end:]


def _stored(messages: Sequence[AnyMessage]) -> list[Json]:
    """Of a reply, only the text and calls: an agent may change its model, and the rest belongs to one provider."""
    stored = []
    for message in messages:
        if isinstance(message, AIMessage):
            calls = [tool_call(call["id"] or "", call["name"], call["args"]) for call in message.tool_calls]
            stored.append(assistant_message([text_part(str(message.text))] if message.text else [], calls))
        elif isinstance(message, HumanMessage) and isinstance(message.content, str) and not message.name:
            stored.append({"role": "user", "content": message.content})
        else:
            stored += chat.from_wire(convert_to_openai_messages([message]), _PROVIDER)
    return stored


def _native(message: Json) -> AnyMessage:
    content = message.get("content") or ""
    if message["role"] == "user":
        return HumanMessage(content, name=message.get("name"))
    if message["role"] == "tool":
        return ToolMessage(content, tool_call_id=message["tool_call_id"], name=message.get("name"))
    calls = [{"id": id_, "name": name, "args": as_object(arguments)} for id_, name, arguments in calls_of(message)]
    return AIMessage(content, tool_calls=calls)

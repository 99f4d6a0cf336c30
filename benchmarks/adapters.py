"""What each adapter adds to a turn, beyond `build_prompt` and `record`: `python -m benchmarks.adapters`.

Each adapter's hooks are called as its SDK or framework calls them, with a ready-made reply, and the time spent inside
`build_prompt` and `record` is subtracted. No request is sent. Work that an async adapter hands to a thread is run in
place, since `abuild_prompt` and `arecord` pay for the same hand-over.
"""

import asyncio
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any

import typer

from memkit import MemoryManager, Prompt

from .report import table
from .running import RESULTS, Results, run_script, save

Turn = Callable[[str], Awaitable[None]]

WINDOWS = (10, 40)
IDS: dict[str, Any] = {"user_id": "ada", "session_id": "s"}
SYSTEM = "You are a travel helper."
REPLY = "The morning train is the quickest way there, and it has a dining car. " * 4
_WARM_UP_TURNS = 5


class TimedMemory(MemoryManager):
    seconds_inside = 0.0

    def build_prompt(self, *args: Any, **kwargs: Any) -> Prompt:
        started = time.perf_counter()
        prompt = super().build_prompt(*args, **kwargs)
        self.seconds_inside += time.perf_counter() - started
        return prompt

    def record(self, prompt: Prompt, reply: Any, *, learn: bool = True) -> None:
        """Without learning, whose background thread would be charged to the adapter."""
        started = time.perf_counter()
        super().record(prompt, reply, learn=False)
        self.seconds_inside += time.perf_counter() - started


class InPlace(ThreadPoolExecutor):
    def submit(self, work: Any, /, *args: Any, **kwargs: Any) -> Future[Any]:
        done = Future[Any]()
        done.set_result(work(*args, **kwargs))
        return done


def _offline(client_type: Any, response_type: Any, **fields: Any) -> Any:
    response = response_type.model_construct(**fields)
    offline = type("Offline", (client_type,), {"post": lambda *_, **__: response})
    return offline(api_key="unused", base_url="http://127.0.0.1")


def openai_chat(memory: MemoryManager, *, resend: bool = False) -> Turn:
    import openai

    from memkit_adapters.openai import with_memory

    reply = {"role": "assistant", "content": REPLY}
    offline = _offline(openai.OpenAI, openai.types.chat.ChatCompletion, choices=[{"message": reply}])
    client = with_memory(offline, memory, **IDS)
    history = memory.history(**IDS) if resend else []

    async def turn(text: str) -> None:
        question = {"role": "user", "content": text}
        client.post("/chat/completions", body={"messages": [{"role": "system", "content": SYSTEM}, *history, question]})
        history[:] = [*history, question, reply][2:]  # it keeps its length, which is zero unless resending

    return turn


def _responses_reply() -> dict[str, Any]:
    content = [{"type": "output_text", "text": REPLY, "annotations": []}]
    return {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}


def openai_responses(memory: MemoryManager) -> Turn:
    import openai

    from memkit_adapters.openai import with_memory

    offline = _offline(openai.OpenAI, openai.types.responses.Response, status="completed", output=[_responses_reply()])
    client = with_memory(offline, memory, **IDS)

    async def turn(text: str) -> None:
        client.post("/responses", body={"instructions": SYSTEM, "input": text})

    return turn


def anthropic(memory: MemoryManager) -> Turn:
    import anthropic as sdk

    from memkit_adapters.anthropic import with_memory

    offline = _offline(sdk.Anthropic, sdk.types.Message, content=[{"type": "text", "text": REPLY}])
    client = with_memory(offline, memory, **IDS)

    async def turn(text: str) -> None:
        client.post("/v1/messages", body={"system": SYSTEM, "messages": [{"role": "user", "content": text}]})

    return turn


def gemini(memory: MemoryManager) -> Turn:
    from google.genai import types

    from memkit_adapters.gemini import _Call
    from memkit_adapters.turns.conversation import Conversation

    candidate = types.Candidate(content=types.ModelContent(REPLY), finish_reason=types.FinishReason.STOP)
    response = types.GenerateContentResponse(candidates=[candidate])

    async def turn(text: str) -> None:
        call = _Call(Conversation(memory, **IDS), text, {"system_instruction": SYSTEM})
        call.collect(response)
        call.record()

    return turn


def openai_agents(memory: MemoryManager) -> Turn:
    from agents import Agent
    from agents.run_config import CallModelData, ModelInputData

    from memkit_adapters.openai_agents import MemkitSession

    session, agent = MemkitSession(memory, **IDS), Agent[None]("helper")
    replies: list[Any] = [_responses_reply()]

    async def turn(text: str) -> None:
        items: list[Any] = [*await session.get_items(0), {"role": "user", "content": text}]
        await session.add_items(items)
        await session.filter(CallModelData(ModelInputData(items, SYSTEM), agent, None))
        await session.add_items(replies)

    return turn


def langchain(memory: MemoryManager) -> Turn:
    from langchain.agents.middleware import ModelRequest
    from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

    from memkit_adapters.langchain import MemkitMiddleware

    middleware, reply, system = MemkitMiddleware(memory, **IDS), AIMessage(REPLY), SystemMessage(SYSTEM)
    unused: Any = None

    async def turn(text: str) -> None:
        state: Any = {"messages": [HumanMessage(text, id=text)]}
        state |= middleware.before_agent(state, unused)
        request = ModelRequest[Any](model=unused, messages=state["messages"], system_message=system, state=state)
        middleware.wrap_model_call(request, lambda _: unused)
        middleware.after_agent(state | {"messages": [*state["messages"], reply]}, unused)

    return turn


def pydantic_ai(memory: MemoryManager) -> Turn:
    from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart
    from pydantic_ai.models import ModelRequestContext, ModelRequestParameters
    from pydantic_ai.models.test import TestModel

    from memkit_adapters.pydantic_ai import MemkitCapability

    capability, reply = MemkitCapability(memory, **IDS), ModelResponse([TextPart(REPLY)])
    fixed: dict[str, Any] = {"model": TestModel(), "model_request_parameters": ModelRequestParameters()}
    context: Any = SimpleNamespace(run_id=None)

    async def turn(text: str) -> None:
        run, question = await capability.for_run(context), ModelRequest.user_text_prompt(text)
        await run.before_model_request(context, ModelRequestContext(messages=[question], model_settings=None, **fixed))
        result: Any = SimpleNamespace(all_messages=lambda: [question, reply])
        await run.after_run(context, result=result)

    return turn


def llama_index(memory: MemoryManager) -> Turn:
    from llama_index.core.llms import ChatMessage

    from memkit_adapters.llama_index import MemkitMemory

    adapter, reply = MemkitMemory(memory, **IDS), ChatMessage(REPLY, role="assistant")

    async def turn(text: str) -> None:
        adapter.put(ChatMessage(text))
        adapter.get()
        adapter.put_messages([reply])
        adapter.get()  # agents read it again when they finish

    return turn


ADAPTERS: dict[str, Callable[[MemoryManager], Turn]] = {
    "openai (chat)": openai_chat,
    "openai (chat, history resent)": partial(openai_chat, resend=True),
    "openai (responses)": openai_responses,
    **{make.__name__: make for make in (anthropic, gemini, openai_agents, langchain, pydantic_ai, llama_index)},
}


async def measure(make: Callable[[MemoryManager], Turn], window: int, turns: int) -> float:
    """Median milliseconds added to a turn, with a full window of this many turns."""
    asyncio.get_running_loop().set_default_executor(InPlace())
    questions = (f"Which train should I take on day {n}?" for n in count())
    with (
        tempfile.TemporaryDirectory() as folder,
        TimedMemory(Path(folder, "memory.db"), strategy="window", max_turns=window) as memory,
    ):
        memory.remember("I always travel by train.", user_id=IDS["user_id"], pinned=True)
        for _ in range(window):
            memory.record(memory.build_prompt(next(questions), **IDS), REPLY)
        turn, added = make(memory), []
        for _ in range(_WARM_UP_TURNS + turns):
            time.sleep(0.002)  # lets the background thread, which each record wakes, go back to sleep
            memory.seconds_inside, started = 0.0, time.perf_counter()
            await turn(next(questions))
            added.append(time.perf_counter() - started - memory.seconds_inside)
        if (stored := len(memory.history(**IDS))) != 2 * (window + len(added)):
            raise RuntimeError(f"the adapter stored {stored} messages, not two for each turn")
    return 1000 * statistics.median(added[_WARM_UP_TURNS:])


def main(
    turns: Annotated[int, typer.Option(min=1, help="Turns timed for each adapter and window.")] = 150,
    results: Results = RESULTS,
) -> None:
    """Measure the milliseconds that each adapter adds to a turn."""
    rows = [
        {"Adapter": name} | {f"{size} turns, ms": asyncio.run(measure(make, size, turns)) for size in WINDOWS}
        for name, make in ADAPTERS.items()
    ]
    save(results, "adapters", {"title": "What an adapter adds to a turn, by the window's size", "rows": rows})
    typer.echo(table(rows))


if __name__ == "__main__":
    run_script(main)

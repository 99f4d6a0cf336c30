"""What is particular to each framework."""

import asyncio

import agents
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from llama_index.core.chat_engine import ContextChatEngine, SimpleChatEngine
from llama_index.core.llms import AudioBlock, ChatMessage, ImageBlock, TextBlock
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, TextNode
from llama_index.llms.openai_like import OpenAILike
from openai import AsyncOpenAI

from memkit_adapters.langchain import MemkitMiddleware
from memkit_adapters.llama_index import MemkitMemory
from memkit_adapters.openai_agents import MemkitSession
from memkit_adapters.pydantic_ai import MemkitCapability
from tests.support.providers.apps import Agents, App

IDS = {"user_id": "ada", "session_id": "s"}
WEATHER = "How is the weather?"
LOOP = ["user", *["assistant", "tool"] * 2, "assistant"]


@pytest.fixture
def pinned(memory):
    memory.remember("I travel by train.", user_id="ada", pinned=True)


def test_an_agents_session_keeps_items_as_given(memory):
    items = [
        {"type": "message", "role": "user", "content": "Hi"},
        {"type": "reasoning", "id": "rs_1", "summary": []},
        {"type": "function_call", "id": "fc_1", "call_id": "c", "name": "f", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "found"},
        {"role": "assistant", "content": "Done"},
        {"role": "user", "content": "Thanks"},
    ]

    async def use(session):
        await session.add_items(items)
        await session.add_items([{"role": "assistant", "content": "Welcome"}])
        await session.pop_item()
        assert await session.get_items() == items
        assert await session.get_items(limit=4) == items[-4:]
        assert [await session.pop_item() for _ in range(4)] == items[:1:-1]
        assert await session.get_items() == items[:2]
        await session.clear_session()
        assert (await session.get_items(), await session.pop_item()) == ([], None)

    session = MemkitSession(memory, **IDS)
    assert isinstance(session, agents.Session)
    asyncio.run(use(session))


@pytest.mark.parametrize("good_calls", [0, 1])
def test_a_streamed_agents_run_is_frozen_and_can_be_retried(good_calls, memory, providers, stored):
    app = Agents(memory, stream=True)
    providers.fail_after = good_calls
    with pytest.raises(Exception, match="set to fail"):
        app.ask(WEATHER)
    app.during_tool = lambda: memory.remember("I own a red canoe.", user_id="ada", pinned=True)
    app.ask(WEATHER)
    assert providers.last.questions == [WEATHER]
    assert [role for role, _ in stored()] == LOOP


def test_an_agents_run_resumes_after_approval_with_a_new_session_object(memory, providers, pinned, stored):
    async def run():
        async with AsyncOpenAI() as client:
            tool = agents.function_tool(App(memory).tool, needs_approval=True)
            agent, given = agents.Agent("a", tools=[tool], model=agents.OpenAIResponsesModel("m", client)), WEATHER
            for _ in range(3):
                session = MemkitSession(memory, **IDS)
                config = session.run_config(tracing_disabled=True)
                result = await agents.Runner.run(agent, given, session=session, run_config=config)
                given = result.to_state()
                for request in result.interruptions:
                    given.approve(request)
            return result.final_output

    assert asyncio.run(run()) == "Reply 1"
    assert all("train" in request.text for request in providers.requests)
    assert [role for role, _ in stored()] == LOOP


def test_a_langchain_run_survives_interrupts_and_checkpoints_no_facts(memory, providers, pinned, stored):
    ours = MemkitMiddleware(memory, user_id=lambda runtime: runtime.context["user"], session_id="s")
    middleware, saver = [ours, HumanInTheLoopMiddleware({"weather": True})], InMemorySaver()
    agent = create_agent(ChatOpenAI(model="m"), [App(memory).tool], middleware=middleware, checkpointer=saver)
    thread, approve = {"configurable": {"thread_id": "1"}}, Command(resume={"decisions": [{"type": "approve"}]})
    for given in ({"messages": [WEATHER]}, approve, approve, {"messages": ["Thanks"]}):
        result = agent.invoke(given, thread, context={"user": "ada"})
    assert list(result) == ["messages"]
    assert [role for role, _ in stored()] == [*LOOP, "user", "assistant"]
    assert "train" in providers.last.text
    assert "train" not in repr(list(saver.list(thread)))
    agent.invoke({"messages": ["Hi"]}, {"configurable": {"thread_id": "2"}}, context={"user": "bob"})
    assert providers.last.questions == ["Hi"]


def test_one_pydantic_agent_serves_users_at_once_and_keeps_its_system_prompt(memory, providers, pinned):
    capability = MemkitCapability(memory, user_id=lambda ctx: ctx.deps, session_id="s")
    agent = pydantic_ai.Agent("openai-chat:m", system_prompt="Be brief.", capabilities=[capability])
    picture = pydantic_ai.BinaryContent(b"png", media_type="image/png")

    async def run():
        async with agent:
            for _ in range(2):
                await asyncio.gather(*(agent.run([f"Hi from {user}", picture], deps=user) for user in ("ada", "bob")))

    asyncio.run(run())
    for request in providers.requests:
        assert request.system == "Be brief."
        assert ("train" in request.text) == ("from ada" in request.text) != ("from bob" in request.text)
        assert request.text.count("image/png") == len(request.questions)
    assert [len(request.questions) for request in providers.requests] == [1, 1, 2, 2]


def test_a_pydantic_run_resumes_after_approval(memory, providers, pinned, stored):
    agent = pydantic_ai.Agent(
        "anthropic:m",
        tools=[pydantic_ai.Tool(App(memory).tool, requires_approval=True)],
        output_type=[str, pydantic_ai.DeferredToolRequests],
        capabilities=[MemkitCapability(memory, **IDS)],
    )
    guide = pydantic_ai.DocumentUrl(f"{providers.url}/guide.pdf")

    async def run():
        async with agent:
            await agent.run(["", "Read this", guide])
            result = await agent.run(WEATHER)
            while not isinstance(result.output, str):
                approvals = pydantic_ai.DeferredToolResults(approvals={result.output.approvals[0].tool_call_id: True})
                result = await agent.run(message_history=result.all_messages(), deferred_tool_results=approvals)

    asyncio.run(run())
    assert all(
        r.text.count("train") == r.text.count("guide.pdf") == r.text.count("Read") == 1 for r in providers.requests
    )
    assert [role for role, _ in stored()] == ["user", "assistant", *LOOP]


def test_a_failed_langchain_run_leaves_nothing_for_the_next_with_the_same_message_id(memory, providers, stored):
    agent = create_agent(ChatOpenAI(model="m"), middleware=[MemkitMiddleware(memory, **IDS)])
    providers.fail_after = 0
    with pytest.raises(Exception, match="set to fail"):
        agent.invoke({"messages": [{"role": "user", "content": "First", "id": "1"}]})
    agent.invoke({"messages": [{"role": "user", "content": "Second", "id": "1"}]})
    assert stored() == [("user", "Second"), ("assistant", "Reply 1")]


class OnePassage(BaseRetriever):
    def _retrieve(self, query_bundle):
        return [NodeWithScore(node=TextNode(text="The office opens at nine."))]


@pytest.mark.parametrize(
    "engine", [SimpleChatEngine.from_defaults, lambda **parts: ContextChatEngine.from_defaults(OnePassage(), **parts)]
)
def test_llama_index_chat_engines_get_the_facts(engine, memory, providers, pinned, stored):
    chat = engine(
        llm=OpenAILike(model="m", is_chat_model=True), memory=MemkitMemory.from_defaults(memory=memory, **IDS)
    )
    chat.chat("Hi")
    chat.chat("Thanks")
    assert providers.last.text.count("train") == providers.last.text.count("Thanks") == 1
    assert [text for _, text in stored()] == ["Hi", "Reply 1", "Thanks", "Reply 2"]
    chat.reset()
    assert stored() == []


def test_llama_index_media_comes_back(memory):
    blocks = [TextBlock(text="Look"), ImageBlock(image=b"\x89PNG", image_mimetype="image/png")]
    blocks.append(AudioBlock(audio=b"\xff\xfbsound", format="mp3"))
    MemkitMemory(memory, **IDS).put_messages([ChatMessage(blocks=blocks), ChatMessage("Seen", role="assistant")])
    assert MemkitMemory(memory, **IDS).get_all()[0].blocks == blocks

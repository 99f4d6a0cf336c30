"""One small application on each SDK and framework, written as its users would write it.

An app's `ask` runs a whole turn and returns the answer. With `resend`, it keeps its own history and sends all of it.
"""

import asyncio
import inspect
import json
import ssl
from dataclasses import dataclass, field
from functools import partial

SYSTEM = "You are a travel helper."
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


@dataclass
class App:
    memory: object
    session_id: str = "s"
    resend: bool = False
    stream: bool = False
    asynchronous: bool = False
    history: list = field(default_factory=list)
    during_tool: object = lambda: None

    @property
    def ids(self):
        return {"user_id": "ada", "session_id": self.session_id}

    @property
    def tool(self):
        def weather(city: str) -> str:
            """The weather in a city."""
            self.during_tool()
            return f"Sunny in {city}"

        return weather

    def ask(self, text):
        return asyncio.run(self.turn(text))


class ToolLoop(App):
    """For the SDKs. The client is wrapped anew for each call, as in a web application."""

    async def turn(self, text):
        whole, new = list(self.history), [self.question(text)]
        async with self.connect() as client:
            while new:
                whole += new
                reply, answer, new = await self.call(client, list(whole) if self.resend else new)
                whole += reply
        self.history = whole
        return answer

    def question(self, text):
        return {"role": "user", "content": text}

    def connect(self):
        return _Either(self.client())


class _Either:
    def __init__(self, client):
        self._client = client

    async def __aenter__(self):
        return self._client

    async def __aexit__(self, *_):
        await settled(self._client.close())


async def settled(value):
    return await value if inspect.isawaitable(value) else value


async def items_of(stream):
    return [item async for item in stream] if hasattr(stream, "__aiter__") else list(stream)


async def final(manager, getter):
    """The result of an SDK's `stream` helper, sync or async."""
    if hasattr(manager, "__aenter__"):
        async with manager as stream:
            return await getattr(stream, getter)()
    with manager as stream:
        return getattr(stream, getter)()


class Chat(ToolLoop):
    def client(self):
        import openai

        return (openai.AsyncOpenAI if self.asynchronous else openai.OpenAI)()

    def wrapped(self, client):
        from memkit_adapters.openai import with_memory

        return with_memory(client, self.memory, **self.ids)

    async def call(self, client, messages):
        api = self.wrapped(client).chat.completions
        tools = [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]
        request = {"model": "m", "messages": [{"role": "system", "content": SYSTEM}, *messages], "tools": tools}
        done = await (
            final(api.stream(**request), "get_final_completion") if self.stream else settled(api.create(**request))
        )
        reply = done.choices[0].message
        results = [
            {"role": "tool", "tool_call_id": call.id, "content": self.tool(**json.loads(call.function.arguments))}
            for call in reply.tool_calls or ()
        ]
        return [reply], reply.content, results


class Responses(Chat):
    async def call(self, client, items):
        api = self.wrapped(client).responses
        tools = [{"type": "function", "name": "weather", "parameters": SCHEMA}]
        request = {"model": "m", "instructions": SYSTEM, "input": items, "tools": tools}
        done = await (
            final(api.stream(**request), "get_final_response") if self.stream else settled(api.create(**request))
        )
        results = [
            {"type": "function_call_output", "call_id": call.call_id, "output": self.tool(**json.loads(call.arguments))}
            for call in done.output
            if call.type == "function_call"
        ]
        return done.output, done.output_text, results


class Anthropic(ToolLoop):
    def client(self):
        import anthropic

        return (anthropic.AsyncAnthropic if self.asynchronous else anthropic.Anthropic)()

    async def call(self, client, messages):
        from memkit_adapters.anthropic import with_memory

        api = with_memory(client, self.memory, **self.ids).messages
        tools = [{"name": "weather", "input_schema": SCHEMA}]
        request = {"model": "m", "max_tokens": 99, "system": SYSTEM, "messages": messages, "tools": tools}
        done = await (
            final(api.stream(**request), "get_final_message") if self.stream else settled(api.create(**request))
        )
        results = [
            {"type": "tool_result", "tool_use_id": block.id, "content": self.tool(**block.input)}
            for block in done.content
            if block.type == "tool_use"
        ]
        answer = "".join(block.text for block in done.content if block.type == "text")
        return [{"role": "assistant", "content": done.content}], answer, results and [self.question(results)]


class Gemini(App):
    """The SDK runs the tools. A chat resends its history."""

    async def turn(self, text):
        from google import genai

        from memkit_adapters.gemini import with_memory

        trust = {"verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)}  # loading the usual certificates is slow
        options = {"client_args": trust, "async_client_args": trust | {"ssl": trust["verify"]}}
        with genai.Client(http_options=options) as original:
            client = with_memory(original, self.memory, **self.ids)
            client = client.aio if self.asynchronous else client
            config = {"system_instruction": SYSTEM, "tools": [self.tool]}
            if self.resend:
                chat = client.chats.create(model="m", config=config, history=list(self.history))
                call = partial(chat.send_message_stream if self.stream else chat.send_message, text)
            else:
                method = client.models.generate_content_stream if self.stream else client.models.generate_content
                call = partial(method, model="m", contents=text, config=config)
            chunks = await items_of(await settled(call())) if self.stream else [await settled(call())]
            await original.aio.aclose()
        self.history = chat.get_history() if self.resend else []
        return "".join(part.text or "" for chunk in chunks for part in chunk.parts if not part.thought)


class Agents(App):
    session = None

    async def turn(self, text):
        import agents
        import openai

        from memkit_adapters.openai_agents import MemkitSession

        self.session = session = self.session or MemkitSession(self.memory, **self.ids)
        async with openai.AsyncOpenAI() as client:
            model = agents.OpenAIResponsesModel("m", client)
            agent = agents.Agent("helper", instructions=SYSTEM, tools=[agents.function_tool(self.tool)], model=model)
            whole = [*self.history, {"role": "user", "content": text}]
            given = whole if self.resend else text
            options = {"session": session, "run_config": session.run_config(tracing_disabled=True)}
            if self.stream:
                await items_of((result := agents.Runner.run_streamed(agent, given, **options)).stream_events())
            else:
                result = await agents.Runner.run(agent, given, **options)
        self.history = whole + [item.to_input_item() for item in result.new_items]
        return result.final_output


class LangChain(App):
    async def turn(self, text):
        import httpx2
        from langchain.agents import create_agent
        from langchain_openai import ChatOpenAI

        from memkit_adapters.langchain import MemkitMiddleware

        async with httpx2.AsyncClient() as connections:
            model = ChatOpenAI(model="m", streaming=self.stream, http_async_client=connections)
            middleware = [MemkitMiddleware(self.memory, **self.ids)]
            agent = create_agent(model, [self.tool], system_prompt=SYSTEM, middleware=middleware)
            given = {"messages": [*self.history * self.resend, ("user", text)]}
            self.history = (await agent.ainvoke(given) if self.asynchronous else agent.invoke(given))["messages"]
        return self.history[-1].text


class PydanticAI(App):
    async def turn(self, text):
        import anthropic
        from pydantic_ai import Agent
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        from memkit_adapters.pydantic_ai import MemkitCapability

        async with anthropic.AsyncAnthropic() as client:
            model = AnthropicModel("m", provider=AnthropicProvider(anthropic_client=client))
            capabilities = [MemkitCapability(self.memory, **self.ids)]
            agent = Agent(model, instructions=SYSTEM, tools=[self.tool], capabilities=capabilities)
            history = self.history if self.resend else None
            if self.stream:
                async with agent.run_stream(text, message_history=history) as result:
                    answer = await result.get_output()
            else:
                answer = (result := await agent.run(text, message_history=history)).output
        self.history = result.all_messages()
        return answer


class LlamaIndex(App):
    buffer = None

    async def turn(self, text):
        from llama_index.core.agent.workflow import FunctionAgent
        from llama_index.core.llms import ChatMessage
        from llama_index.llms.openai_like import OpenAILike

        from memkit_adapters.llama_index import MemkitMemory

        self.buffer = self.buffer or MemkitMemory(self.memory, **self.ids)
        llm = OpenAILike(model="m", is_chat_model=True, is_function_calling_model=True, reuse_client=False)
        agent = FunctionAgent(llm=llm, tools=[self.tool], system_prompt=SYSTEM, streaming=self.stream)
        result = await agent.run(text, memory=self.buffer, chat_history=list(self.history) if self.resend else None)
        self.history += [ChatMessage(text), result.response]
        return result.response.content


SDKS = [Chat, Responses, Anthropic, Gemini]
APPS = [*SDKS, Agents, LangChain, PydanticAI, LlamaIndex]

"""What is particular to the SDK wrappers."""

import gc
import json
import subprocess
import sys

import anthropic
import openai
import pytest
from google import genai
from pydantic import BaseModel

from memkit import InvalidInput
from memkit_adapters import anthropic as for_anthropic
from memkit_adapters import gemini as for_gemini
from memkit_adapters import openai as for_openai
from tests.support.providers.apps import SCHEMA, Anthropic, Chat, Gemini

IDS = {"user_id": "ada", "session_id": "s"}
HI = [{"role": "user", "content": "Hi"}]
ANSWERED = [("user", "Hi"), ("assistant", "Reply 1")]
MARK = {"cache_control": {"type": "ephemeral"}}
STREAMS = {
    "chat": lambda request: request("gpt").chat.completions.create(model="m", messages=HI, stream=True),
    "responses": lambda request: request("gpt").responses.create(model="m", input="Hi", stream=True),
    "anthropic": lambda request: request("claude").messages.create(model="m", max_tokens=9, messages=HI, stream=True),
    "gemini": lambda request: request("gemini").models.generate_content_stream(model="m", contents="Hi"),
}


@pytest.fixture
def gpt(providers, memory):
    with openai.OpenAI() as client:
        yield for_openai.with_memory(client, memory, **IDS)


@pytest.fixture
def claude(providers, memory):
    with anthropic.Anthropic() as client:
        yield for_anthropic.with_memory(client, memory, **IDS)


@pytest.fixture
def gemini(providers, memory):
    with genai.Client() as client:
        yield for_gemini.with_memory(client, memory, **IDS)


@pytest.mark.parametrize("api", STREAMS)
def test_only_a_stream_that_reaches_its_end_is_recorded(api, request, providers, stored):
    abandoned = STREAMS[api](request.getfixturevalue)
    next(abandoned)
    abandoned.close()
    providers.cut_next_stream = True
    assert list(STREAMS[api](request.getfixturevalue))
    assert stored() == []
    list(STREAMS[api](request.getfixturevalue))
    assert stored() == [("user", "Hi"), ("assistant", "Reply 3")]


def test_a_caller_may_stop_reading_at_the_finish_reason(gpt, stored):
    with gpt.chat.completions.create(model="m", messages=HI, stream=True) as stream:
        assert isinstance(stream, openai.Stream)
        assert any(chunk.choices[0].finish_reason for chunk in stream)
    assert stored() == ANSWERED


def test_the_original_client_is_left_alone_and_outlives_the_wrapped_one(providers, memory, stored):
    with openai.OpenAI() as gpt, genai.Client() as gemini:
        assert type(for_openai.with_memory(gpt, memory, **IDS)) is openai.OpenAI
        assert isinstance(for_gemini.with_memory(gemini, memory, **IDS), genai.Client)
        gc.collect()
        gpt.chat.completions.create(model="m", messages=HI)
        gemini.models.generate_content(model="m", contents="Hi")
    assert len(providers.requests) == 2
    assert stored() == []


def test_wrapping_again_changes_the_session(gpt, memory, stored):
    for_openai.with_memory(gpt, memory, user_id="ada", session_id="t").responses.create(model="m", input="Hi")
    assert (stored(), stored("t")) == ([], ANSWERED)


def test_options_raw_responses_and_parsing_keep_the_memory(gpt, providers, stored):
    class Answer(BaseModel):
        n: int

    raw = gpt.with_options(timeout=5).chat.completions.with_raw_response.create(model="m", messages=iter(HI))
    assert raw.parse().choices[0].message.content == "Reply 1"
    providers.next_text = '{"n": 2}'
    assert gpt.chat.completions.parse(model="m", messages=HI, response_format=Answer).choices[0].message.parsed.n == 2
    providers.next_text = '{"n": 3}'
    assert gpt.responses.parse(model="m", input="Hi", text_format=Answer).output_parsed.n == 3
    gpt.chat.completions.create(model="m", messages=HI)
    assert [text for role, text in stored() if role == "assistant"] == ["Reply 1", '{"n": 2}', '{"n": 3}', "Reply 4"]


def test_history_kept_by_openai_is_refused(gpt, providers):
    with pytest.raises(InvalidInput, match="previous_response_id"):
        gpt.responses.create(model="m", input="Hi", previous_response_id="resp_1")
    assert providers.requests == []


def test_anthropics_tool_runner_is_one_turn_and_may_not_keep_it_on_the_server(claude, stored):
    @anthropic.beta_tool
    def weather(city: str) -> str:
        """The weather in a city."""
        return "Sunny"

    messages = [{"role": "user", "content": "How is the weather?"}]
    request = {"model": "m", "max_tokens": 9, "tools": [weather], "messages": messages}
    with pytest.raises(InvalidInput, match="thread=False"):
        claude.beta.messages.tool_runner(**request).until_done()
    claude.beta.messages.tool_runner(**request, thread=False).until_done()
    assert [role for role, _ in stored()] == ["user", *["assistant", "tool"] * 2, "assistant"]


def test_a_cache_breakpoint_ends_the_history_and_none_piles_up(claude, memory, providers):
    memory.remember("I travel by train.", user_id="ada", pinned=True)
    marked = [{"role": "user", "content": [{"type": "text", "text": "Hi"} | MARK]}]
    for messages in [marked] * 5 + [HI]:
        claude.messages.create(model="m", max_tokens=9, messages=messages)
    assert providers.requests[-2].text.count("cache_control") == 2
    assert providers.last.text.count("cache_control") == 1
    *_, history_end, question = providers.last.body["messages"]
    assert history_end["content"][-1] == {"type": "text", "text": "Reply 5"} | MARK
    assert "train" in json.dumps(question)

    claude.messages.create(model="m", max_tokens=9, messages=HI, system=[{"type": "text", "text": "x"} | MARK] * 4)
    assert "cache_control" not in json.dumps(providers.last.body["messages"])


@pytest.mark.parametrize("facts_change", [False, True])
def test_another_process_resumes_a_loop_and_drops_only_thinking_that_is_void(facts_change, open_memory, providers):
    first, second = open_memory(), open_memory()
    app = Anthropic(first)

    def change_process():
        app.memory = second if app.memory is first else first
        if facts_change:
            first.remember(f"I own {len(providers.requests)} canoes.", user_id="ada", pinned=True)

    app.during_tool = change_process
    assert app.ask("How is the weather?") == "Reply 1"
    assert [r.text.count("-private") for r in providers.requests] == ([0, 0, 0] if facts_change else [0, 1, 2])


def test_gemini_finishes_a_loop_that_another_model_began(gpt, gemini, memory, providers):
    tools = [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]
    gpt.chat.completions.create(model="m", messages=[{"role": "user", "content": "weather?"}], tools=tools)
    memory.append(
        {"role": "tool", "tool_call_id": "functions.weather:1", "content": "Sunny"}, user_id="ada", session_id="s"
    )
    request = for_gemini.wire.to_wire(memory.build_prompt(None, **IDS).messages)
    with genai.Client() as client:
        assert client.models.generate_content(model="m", **request).text == "Reply 1"


def test_gemini_sends_bytes_unchanged_and_keeps_injected_text_out_of_the_callers_history(gemini, memory, providers):
    memory.remember("I travel by train.", user_id="ada", pinned=True)
    contents = [genai.types.Part.from_bytes(data=b"\xfb\xff\xfe", mime_type="image/png"), "How is the weather?"]
    response = gemini.models.generate_content(model="m", contents=contents, config={"tools": [Gemini(memory).tool]})
    assert "-__-" in providers.last.text
    assert len(response.automatic_function_calling_history) == 5
    assert "train" not in repr(response.automatic_function_calling_history)
    Chat(memory).ask("And now?")
    assert "data:image/png;base64,+//+" in providers.last.text


def test_the_anthropic_stand_in_refuses_thinking_whose_prefix_changed(providers):
    with anthropic.Anthropic() as client:
        reply = {"role": "assistant", "content": client.messages.create(model="m", max_tokens=9, messages=HI).content}
        client.messages.create(model="m", max_tokens=9, messages=[*HI, reply, *HI])
        with pytest.raises(anthropic.BadRequestError, match="bound to a different conversation"):
            client.messages.create(model="m", max_tokens=9, system="New", messages=[*HI, reply, *HI])


def test_a_missing_sdk_names_its_extra():
    code = "import sys; sys.modules['anthropic'] = None; import memkit_adapters.anthropic"
    assert (
        'pip install ".[anthropic]"'
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )

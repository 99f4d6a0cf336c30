import base64
import json
import re
from pathlib import Path

import pytest

import memkit
from memkit_adapters.formats import anthropic, chat, gemini, responses
from memkit_adapters.formats.common import LEFT_OUT

DATA = base64.b64encode(b"\x89PNG\xfb\xff\xfe").decode()
URL = f"data:image/png;base64,{DATA}"
SEND = {
    chat: chat.to_wire,
    responses: responses.to_wire,
    anthropic: lambda messages: anthropic.to_wire(messages)["messages"],
    gemini: lambda messages: gemini.to_wire(messages)["contents"],
}
# Each holds a picture that all can read, a file that only one can, and a tool loop with fields of its own.
TURNS = {
    chat: [
        {
            "role": "user",
            "content": [
                {"type": "text", "text": "Look"},
                {"type": "image_url", "image_url": {"url": URL, "detail": "low"}},
                {"type": "file", "file": {"file_id": "secret-file"}},
            ],
        },
        {
            "role": "assistant",
            "reasoning_content": "secret-thought",
            "tool_calls": [
                {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{oops"}, "x": "secret-thought"}
            ],
        },
        {"role": "tool", "tool_call_id": "c", "content": "found"},
        {"role": "assistant", "content": "Done", "annotations": [{"type": "secret-lasting"}]},
    ],
    responses: [
        {
            "role": "user",
            "content": [
                {"type": "input_text", "text": "Look"},
                {"type": "input_image", "image_url": URL, "detail": "low"},
                {"type": "input_file", "file_id": "secret-file"},
            ],
        },
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "secret-thought"},
        {"type": "custom_tool_call", "id": "ctc_1", "call_id": "c", "name": "f", "input": "ls"},
        {"type": "custom_tool_call_output", "call_id": "c", "output": "found"},
        {"type": "mcp_approval_request", "id": "m", "name": "g", "arguments": "{}", "server_label": "secret-thought"},
        {"type": "mcp_approval_response", "approval_request_id": "m", "approve": True},
        {"role": "assistant", "content": "Done", "phase": "secret-lasting"},
    ],
    anthropic: [
        {
            "role": "user",
            "content": [
                {"type": "text", "text": "Look"},
                {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": DATA}},
                {"type": "document", "source": {"type": "file", "file_id": "secret-file"}},
            ],
        },
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "", "signature": "secret-thought"},
                {"type": "tool_use", "id": "c", "name": "f", "input": {}},
                {"type": "redacted_thinking", "data": "secret-thought"},
                {"type": "tool_use", "id": "d", "name": "f", "input": {"n": 1}},
            ],
        },
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": "c", "content": "found"},
                {"type": "tool_result", "tool_use_id": "d", "content": "", "is_error": True},
            ],
        },
        {"role": "assistant", "content": [{"type": "text", "text": "Done", "citations": [{"i": "secret-lasting"}]}]},
    ],
    gemini: [
        {
            "role": "user",
            "parts": [
                {"text": "Look"},
                {"inline_data": {"mime_type": "image/png", "data": DATA}},
                {"file_data": {"file_uri": "secret-file"}},
            ],
        },
        {
            "role": "model",
            "parts": [
                {"function_call": {"id": "c", "name": "f", "args": {}}, "thought_signature": "secret-thought"},
                {"function_call": {"id": "d", "name": "f", "args": {"n": 1}}},
            ],
        },
        {
            "role": "user",
            "parts": [
                {"function_response": {"id": "c", "name": "f", "response": {"result": "found"}}},
                {"function_response": {"id": "d", "name": "f", "response": {}}},
            ],
        },
        {"role": "model", "parts": [{"executable_code": {"code": "secret-lasting"}}, {"text": "Done"}]},
    ],
}


def name(module):
    return module.__name__.rpartition(".")[2]


@pytest.mark.parametrize("wire", TURNS, ids=name)
def test_a_stored_turn_comes_back_as_it_was(wire, memory):
    memory.append(wire.from_wire(TURNS[wire]), user_id="ada", session_id="s")
    assert SEND[wire](memory.history(user_id="ada", session_id="s")) == TURNS[wire]


@pytest.mark.parametrize("source", TURNS, ids=name)
def test_a_finished_turn_loses_its_thinking_and_shows_its_own_fields_to_no_other_provider(source, open_memory):
    memory = open_memory(memory_tokens=0)
    memory.append(source.from_wire(TURNS[source]), user_id="ada", session_id="s")
    prompt = memory.build_prompt("Next", user_id="ada", session_id="s")
    for target, send in SEND.items():
        sent = json.dumps(send(prompt.messages))
        assert all(text in sent for text in ("Look", DATA, "found", "Done"))
        assert "secret-thought" not in sent
        assert ("secret-file" in sent) == ("secret-lasting" in sent) == (LEFT_OUT not in sent) == (target is source)


def test_one_compatible_servers_fields_do_not_reach_another():
    assert "secret" not in json.dumps(chat.to_wire(chat.from_wire(TURNS[chat], "one"), "another"))


def test_system_text_becomes_an_argument_where_the_provider_wants_one():
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    assert anthropic.to_wire(messages)["system"] == gemini.to_wire(messages)["system_instruction"] == "Be brief."
    assert len(anthropic.to_wire(messages)["messages"]) == len(gemini.to_wire(messages)["contents"]) == 1


def test_gemini_responses_pair_with_their_calls_by_id_in_any_order():
    question, calls, results, _ = TURNS[gemini]
    _, made, first, second = gemini.from_wire([question, calls, results | {"parts": results["parts"][::-1]}])
    assert [call["id"] for call in made["tool_calls"]] == [second["tool_call_id"], first["tool_call_id"]]


def test_adapters_use_only_memkits_public_names():
    sources = [path.read_text(encoding="utf-8") for path in Path(chat.__file__).parents[1].rglob("*.py")]
    imports = [line for source in sources for line in source.splitlines() if re.match(r"\s*\w+ memkit\b", line)]
    assert imports
    assert all(line.startswith("from memkit import ") for line in imports)
    assert {name for line in imports for name in line.split(" import ")[1].split(", ")} <= set(memkit.__all__)

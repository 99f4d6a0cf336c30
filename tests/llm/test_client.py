import pytest
from pydantic import BaseModel

from memkit import LLMError, Settings
from memkit.llm import LanguageModel
from tests.support.language_models import RateLimited, ScriptedLLM, endpoint


class Names(BaseModel):
    names: list[str]


def ask(settings, times=1):
    usage = []
    llm = LanguageModel(Settings(**settings), usage.append)
    return [llm.ask("List names as JSON.", {"text": "private"}, Names).names for _ in range(times)], usage


@pytest.mark.parametrize(
    "answer",
    [
        '```json\n{"names": ["Ana"]}\n```',
        'Sure {as asked}! {"names": ["Ana"]} Anything else? }',
        'With none I would say {"names": []}, but: {"names": ["Ana"]}',
        '<think>{"names": ["a longer draft"]}</think>{"names": ["Ana"]}',
        '{"answer": {"names": ["Ana"]}}',
    ],
)
def test_json_is_found_among_chatter(answer):
    assert ask({"llm": lambda _: answer})[0] == [["Ana"]]


@pytest.mark.parametrize(
    "answer", ["", None, "private", '{"names": ["private"', '{"names": "private"}', '{"a":' * 5_000]
)
def test_an_unusable_answer_is_an_error_that_quotes_nothing(answer):
    with pytest.raises(LLMError) as raised:
        ask({"llm": lambda _: answer})
    assert "private" not in str(raised.value)


@pytest.mark.parametrize(
    ("refuses", "options"),
    [
        ((), {"max_tokens", "response_format"}),
        (["max_tokens"], {"max_completion_tokens", "response_format"}),
        (["response_format"], {"max_tokens"}),
        (["max_tokens", "max_completion_tokens", "response_format"], set()),
    ],
)
def test_a_field_that_the_endpoint_refuses_is_sent_only_once(refuses, options):
    bodies = []
    with endpoint(ScriptedLLM({"names": ["Ana"]}), refuses=refuses, bodies=bodies) as settings:
        answers, usage = ask(settings, times=2)
    assert answers == [["Ana"]] * 2
    assert len(bodies) == 2 + len(refuses)
    assert bodies[-1].keys() == {"model", "messages"} | options
    assert [(call.input_tokens, call.output_tokens, call.failed) for call in usage] == [(321, 45, False)] * 2


@pytest.mark.parametrize(("wrong", "status"), [({"llm_api_key": "other"}, 401), ({"llm_model": "x"}, 404), ({}, 429)])
def test_an_http_error_is_named(wrong, status):
    with endpoint(ScriptedLLM(RateLimited())) as settings, pytest.raises(LLMError, match=f"HTTP {status}"):
        ask(settings | wrong)


def test_a_failing_function_is_named_without_its_message():
    with pytest.raises(LLMError, match=r"failed: TimeoutError$"):
        ask({"llm": ScriptedLLM(TimeoutError("private"))})

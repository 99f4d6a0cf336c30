import pytest
from openai.types.chat import ChatCompletionMessage

from memkit import InvalidInput, Message, limits
from memkit.messages import parse_messages, starts_turn, text_of
from tests.support.chats import assistant, calls, result, user

IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def test_bare_text_takes_the_given_role():
    assert parse_messages("hi") == [user("hi")]
    assert parse_messages(iter(["a", "b"]), role="assistant") == [assistant("a"), assistant("b")]


def test_models_become_the_dicts_they_were_made_from():
    given = calls("c1", extra_content={"signature": "abc"})
    assert parse_messages([ChatCompletionMessage.model_validate(given), Message(**given)]) == [given, given]


def test_the_result_shares_nothing_with_the_input():
    given = user([{"type": "text", "text": "before"}])
    [parsed] = parse_messages(given)
    given["content"][0]["text"] = "after"
    assert text_of(parsed) == "before"


def test_only_visible_text_is_text():
    parts = [
        {"type": "thinking", "thinking": "hm"},
        {"type": "text", "text": "a"},
        IMAGE,
        {"type": "text", "text": "b"},
    ]
    assert text_of(assistant(parts)) == "a\nb"
    assert text_of(calls("c1")) == ""


def test_a_tool_result_in_the_user_role_starts_no_turn():
    assert starts_turn(user([IMAGE]))
    assert not starts_turn(user([{"type": "tool_result", "tool_use_id": "c1"}]))


def test_a_batch_may_open_with_the_result_of_an_earlier_call():
    batch = [result("earlier"), calls("c1"), result("c1")]
    assert parse_messages(batch) == batch


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"role": "robot", "content": "private"}, "role"),
        ({"content": "private"}, "role"),
        (user(5), "content"),
        (user([{"text": "private"}]), "content"),
        ({"role": "tool", "content": "private"}, "tool_call_id"),
        (calls("c1", role="user"), "only an assistant"),
        ([user("private"), result("c1")], "message 2 is a tool result"),
        (user("private", extra=float("nan")), "JSON"),
        (user("private", extra=object()), "JSON"),
        (user("private", id=" "), "id of message 1"),
        (b"private", "JSON"),
        (None, "not valid"),
    ],
)
def test_bad_messages_are_refused_without_being_quoted(given, cause):
    with pytest.raises(InvalidInput, match=cause) as raised:
        parse_messages(given)
    assert "private" not in str(raised.value)


def test_limits_are_named(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BATCH_MESSAGES", 3)
    monkeypatch.setattr(limits, "MAX_MESSAGE_TEXT_CHARS", 5)
    with pytest.raises(InvalidInput, match="at most 3 messages"):
        parse_messages(iter(lambda: "again", None))
    with pytest.raises(InvalidInput, match="the limit is 5"):
        parse_messages("too long")
    circular = user("hi")
    circular["self"] = circular
    with pytest.raises(InvalidInput, match="nested"):
        parse_messages(circular)

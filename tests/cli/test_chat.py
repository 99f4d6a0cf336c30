# ruff: noqa: F811
import pytest
from typer.testing import CliRunner

from memkit import InvalidInput
from memkit.cli import app
from tests.support.providers import Providers, providers  # noqa: F401
from tests.support.providers.apps import Responses


@pytest.fixture
def chat(providers, db):
    def chat(*lines, options=()):
        arguments = ["chat", "--user", "ada", "--model", "m", "--db", db, "--session", "s", *options]
        result = CliRunner().invoke(app, arguments, input="\n".join(lines) + "\n", catch_exceptions=False)
        assert result.exit_code == 0
        return result.output

    return chat


def history(memory):
    return [message["content"] for message in memory.history(user_id="ada", session_id="s")]


def test_a_fact_is_shown_when_a_new_session_recalls_it(chat, providers, memory):
    output = chat("I am allergic to peanuts.", "", "/new", "What am I allergic to?", options=["--system", "Be brief."])
    before, after = output.split("recalled: ")
    assert "Reply 1" in before
    assert all(text in after for text in ("peanuts", "Reply 2", "of 16,000 tokens", "facts "))
    [question] = providers.last.questions
    assert "peanuts" in question
    assert (providers.last.system, providers.last.headers["Authorization"]) == ("Be brief.", "Bearer test-key")
    assert history(memory) == ["I am allergic to peanuts.", "Reply 1"]


def test_commands_list_and_forget_facts_and_never_reach_the_model(chat, providers, memory):
    fact = memory.remember("I play the [bold]cello.", user_id="ada")
    output = chat("/facts", "/forget nothing", "/forget", "/oops", f"/forget {fact.id}", "/facts", "/quit", "Hi")
    assert fact.id in output
    assert "[bold]cello" in output
    assert output.count("error: ") == 3
    assert "No facts." in output
    assert providers.requests == []


def test_a_refused_or_broken_reply_stores_nothing_and_the_chat_goes_on(chat, providers, memory):
    providers.fail_after, providers.cut_next_stream = 0, True
    output = chat("One", "Two", "Three")
    assert "HTTP 400" in output
    assert "ended before the reply did" in output
    assert history(memory) == ["Three", "Reply 2"]


def test_an_endpoint_that_is_down_or_misnamed_is_explained(chat):
    with Providers() as stopped:
        pass
    assert "ConnectError" in chat("Hi", options=["--base-url", stopped.url])
    with pytest.raises(InvalidInput, match="--base-url"):
        chat("Hi", options=["--base-url", "127.0.0.1"])


def test_a_reply_cannot_drive_the_terminal(chat, providers):
    providers.next_text = "\x1b]0;title\x07"
    assert "\\x1b]0;title\\x07" in chat("Hi")


def test_it_goes_on_with_a_session_that_another_provider_began(chat, providers, memory):
    Responses(memory).ask("How is the weather?")
    assert "Reply 2" in chat("Thanks")
    assert "Sunny in Rome" in providers.last.text
    assert "phase" not in providers.last.text

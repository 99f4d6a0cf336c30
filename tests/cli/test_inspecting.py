import io
import os
import sys
from pathlib import Path

import pytest

from tests.support.commands import COMMAND, imported_packages, run_process
from tests.support.stores import texts

ADA = {"user_id": "ada"}
UNRULY = "[bold]Zoë[/nope] \x1b[2J\x9b\u202e :smile:"


def test_help_loads_nothing_heavy():
    done = run_process(sys.executable, "-X", "importtime", "-m", "memkit", "--help")
    loaded = imported_packages(done.stderr)
    assert "doctor" in done.stdout and "typer" in loaded
    assert not loaded & {"numpy", "sqlalchemy", "onnxruntime", "torch", "fastapi"}


def test_the_version_is_printed(memkit):
    assert memkit("--version").out.startswith("memkit 0.")


@pytest.mark.parametrize("command", ["facts -u ada", "sessions -u ada", "sweep", "export", "doctor", "erase -u ada -y"])
def test_a_mistyped_path_is_an_error_and_creates_nothing(memkit, db, command):
    ran = memkit(*command.split())
    assert ran.code == 1 and "no store at" in ran.out + ran.err
    assert not Path(db).exists()


def test_facts_are_added_searched_edited_and_forgotten(memkit):
    tea = memkit("facts", "add", "Drinks green tea.", "-u", "ada", "--expires-in", "2d", "--json").json()
    assert tea["expires_at"]
    memkit("facts", "add", "Plays the cello.", "-u", "ada")
    assert memkit("facts", "search", "music", "-u", "ada", "--json").json()[0]["text"] == "Plays the cello."
    memkit("facts", "edit", tea["id"], "-u", "ada", "--text", "Drinks mint tea.", "--pin")
    assert "Drinks mint tea. (pinned) (until" in memkit("facts", "-u", "ada").out
    assert memkit("facts", "edit", tea["id"], "-u", "ada", "--no-expiry", "--json").json()["expires_at"] is None
    assert memkit("facts", "edit", tea["id"], "-u", "ada").code == 2
    assert "not found" in memkit("facts", "forget", tea["id"], "-u", "bob").err
    memkit("facts", "forget", tea["id"], "-u", "ada")
    assert [fact["text"] for fact in memkit("facts", "list", "-u", "ada", "--json").json()] == ["Plays the cello."]


def test_a_fact_forgotten_in_chat_is_restored(memkit, memory):
    memory.append(["I play the cello.", "Forget that I play the cello."], session_id="s", **ADA)
    [fact] = memkit("facts", "-u", "ada", "--forgotten", "--json").json()
    memkit("facts", "restore", fact["id"], "-u", "ada")
    assert texts(memory.facts(**ADA)) == ["I play the cello."]


def test_sessions_are_listed_shown_and_deleted(memkit, memory):
    call = {"id": "c", "function": {"name": "order", "arguments": "{}"}}
    picture = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}
    memory.append([picture, {"role": "assistant", "tool_calls": [call]}], session_id="s", **ADA)
    assert [(s["session_id"], s["messages"]) for s in memkit("sessions", "-u", "ada", "--json").json()] == [("s", 2)]
    shown = memkit("sessions", "show", "s", "-u", "ada").out
    assert "[image_url]" in shown and "[calls order {}]" in shown
    assert memkit("sessions", "show", "s", "-u", "ada", "--json").json()[0]["message"] == picture
    assert memkit("sessions", "show", "s", "-u", "bob").code == memkit("sessions", "delete", "s", "-u", "bob").code == 1
    assert memkit("sessions", "delete", "s", "-u", "ada").code == 0
    assert memory.sessions(**ADA) == []


def test_prompt_shows_what_is_sent_and_why_and_stores_nothing(memkit, memory):
    for text in ("I like iced lattes.", "My sister is a pilot."):
        memory.remember(text, **ADA)
    arguments = ("prompt", "What drink do I like?", "-u", "ada", "--system", "Be brief.", "--context", "We sell tea.")
    shown, built = memkit(*arguments).out, memkit(*arguments, "--json").json()
    assert "Be brief." in shown and "We sell tea." in shown and str(built["tokens"]["total"]) in shown
    assert built["decisions"][0]["injected"]
    for decision in built["decisions"]:
        assert f"{decision['text']} ({decision['reason']})" in shown
    assert memory.sessions(**ADA) == []


def test_stored_text_cannot_drive_the_terminal(memkit, memory):
    memory.remember(UNRULY, user_id=UNRULY, pinned=True)
    memory.append(UNRULY + "\ud800", user_id=UNRULY, session_id=UNRULY, learn=False)
    commands = (["facts"], ["sessions"], ["sessions", "show", UNRULY], ["prompt", "Hi", "-s", UNRULY])
    for command in [["users"], *([*command, "-u", UNRULY] for command in commands)]:
        assert r"[bold]Zoë[/nope] \x1b[2J\x9b\u202e :smile:" in memkit(*command).out
        assert memkit(*command, "--json").out.isascii()


def test_a_terminal_without_unicode_still_gets_a_listing(memory, db):
    memory.remember("Likes 抹茶.", **ADA)
    done = run_process(*COMMAND, "facts", "-u", "ada", "--db", db, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert r"Likes \u62b9\u8336." in done.stdout


@pytest.mark.parametrize(("answer", "flags", "erased"), [("y\n", [], 1), ("\n", [], 0), ("", [], 0), ("", ["-y"], 1)])
def test_erase_needs_a_yes(memkit, memory, monkeypatch, answer, flags, erased):
    for user in ("ada", "bob"):
        memory.append("Hello.", user_id=user, session_id="s", learn=False)
    monkeypatch.setattr(sys, "stdin", io.StringIO(answer))
    assert memkit("erase", "-u", "ada", *flags).code == 1 - erased
    assert memory.users() == ["ada", "bob"][erased:]

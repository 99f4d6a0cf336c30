import json
import socket

import pytest
from typer.testing import CliRunner

from memkit import InvalidInput
from memkit.cli import app


def bench(*arguments):
    return CliRunner().invoke(app, ["bench", *map(str, arguments)], catch_exceptions=False).stdout


@pytest.fixture
def own_suite(tmp_path):
    said = {"role": "user", "id": "m1", "content": "My dog is called Biscuit."}
    lines = [
        {"user": "ana", "at": "2026-03-01T09:00:00Z", "messages": [said]},
        {"user": "ana", "question": "What is my dog called?", "evidence": ["m1"], "answer": "Biscuit"},
    ]
    (path := tmp_path / "own.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return path


def test_on_the_built_in_suite_memkit_recalls_more_than_a_window_in_fewer_tokens():
    result = json.loads(bench("--json"))
    memkit, nothing, window, everything = result["systems"].values()
    assert "model-written" in result["suite"]
    assert nothing["recall"]["mean"] == 0 < window["recall"]["mean"] < memkit["recall"]["mean"]
    assert everything["recall"]["mean"] == everything["stale"]["mean"] == 1
    assert memkit["tokens"] < window["tokens"] < everything["tokens"]


def test_the_table_shows_every_system_and_marks_what_was_not_measured(own_suite):
    rows = {line.split()[0]: line for line in bench(own_suite).splitlines() if line.strip()}
    assert all(name in rows["memkit"] for name in ("no memory", "window only", "full history"))
    assert rows["recall"].split()[1::2] == ["1.00", "0.00", "1.00", "1.00"]
    assert rows["silence"].split()[1:] == ["n/a"] * 4


def test_the_users_settings_apply(own_suite, monkeypatch):
    monkeypatch.setenv("MEMKIT_MEMORY_TOKENS", "0")
    monkeypatch.setenv("MEMKIT_MAX_TURNS", "1")
    systems = json.loads(bench(own_suite, "--json"))["systems"]
    assert [figures["recall"]["mean"] for figures in systems.values()] == [0, 0, 0, 1]
    monkeypatch.setenv("MEMKIT_MAX_TURNS", "many")
    with pytest.raises(InvalidInput, match="max_turns"):
        bench(own_suite)


def test_the_real_store_and_its_chroma_server_are_left_alone(own_suite, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MEMKIT_DB", str(tmp_path / "real.db"))
    with socket.socket() as refusing:  # bound and not listening, so any call to it would fail the run
        refusing.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MEMKIT_VECTOR_STORE", f"http://127.0.0.1:{refusing.getsockname()[1]}")
        assert json.loads(bench(own_suite, "--json"))["systems"]["memkit"]["recall"]["mean"] == 1
    assert list(tmp_path.iterdir()) == [own_suite]

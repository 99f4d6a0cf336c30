import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from memkit import ExtractionError
from tests.support.commands import COMMAND, run_process
from tests.support.servers import free_port
from tests.support.stores import PATIENCE, Tripwire, break_down, sql, texts
from tests.support.word_counts import count_words

CHAT = {"user_id": "ada", "session_id": "s"}


def failed_checks(ran):
    report = json.loads(ran.out)
    assert ran.code == (0 if report["healthy"] else 1)
    return {check["name"]: check["detail"] for check in report["checks"] if not check["ok"]}


def test_sweep_learns_from_a_session_and_then_deletes_it(memkit, memory, clock):
    clock.advance(days=-2)
    memory.append("I play the cello.", **CHAT)
    memory.close()
    assert memkit("sweep", "--json").json() == {"sessions": 1, "messages": 1, "facts": 0, "held": 0}
    assert "I play the cello." in memkit("facts", "-u", "ada").out


@pytest.mark.parametrize("every", ["soon", "0s"])
def test_a_bad_interval_is_a_usage_error(memkit, every):
    assert memkit("sweep", "--every", every).code == 2


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_the_standalone_sweeper_repeats_and_stops_cleanly(memory, db, clock, stop):
    clock.advance(days=-2)
    command = [*COMMAND, "sweep", "--every", "0.3s", "--json", "--db", db]
    restore_sigint = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731 - a background shell ignores it
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=restore_sigint) as sweeper:
        try:
            assert json.loads(sweeper.stdout.readline())["sessions"] == 0
            memory.append("Hello.", learn=False, **CHAT)
            assert any(json.loads(sweeper.stdout.readline())["sessions"] for _ in range(100))
            sweeper.send_signal(stop)
            assert sweeper.wait(PATIENCE) == 0
        finally:
            sweeper.kill()


def test_doctor_passes_a_healthy_store(memkit, memory):
    memory.remember("Plays the cello.", user_id="ada")
    ran = memkit("doctor")
    assert ran.code == 0
    assert all(part in ran.out for part in ("1 user", "1 fact", "model", "backlog", "failures"))


def test_doctor_reports_failures_and_backlog_without_the_text(memkit, open_memory):
    memory = open_memory(embedder=Tripwire("xylorimba", break_down))
    memory.append("I play the xylorimba.", **CHAT)
    with pytest.raises(ExtractionError):
        memory.flush()
    assert failed_checks(memkit("doctor", "--json")).keys() == {"failures"}
    ran = memkit("doctor", "--json", "--max-backlog", 0)
    assert failed_checks(ran).keys() == {"failures", "backlog"}
    assert "xylorimba" not in ran.out


def test_doctor_reports_a_model_that_does_not_load(memkit, open_memory, monkeypatch):
    open_memory(embedder="multilingual")
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    assert "not installed" in failed_checks(memkit("doctor", "--json"))["model"]


def test_doctor_reports_a_chroma_server_that_is_down(memkit, memory, monkeypatch):
    memory.remember("Plays the cello.", user_id="ada")
    memory.close()
    monkeypatch.setenv("MEMKIT_VECTOR_STORE", f"http://127.0.0.1:{free_port()}")
    assert failed_checks(memkit("doctor", "--json")).keys() == {"index"}


def test_doctor_finds_damage_that_counting_does_not(memkit, memory, db):
    memory.append("Hello. " * 10_000, learn=False, **CHAT)
    memory.close()
    [(page,)] = sql(db, "PRAGMA page_size")
    content = bytearray(Path(db).read_bytes())
    start = (content.index(b"Hello. " * 500) // page + 2) * page
    content[start : start + page] = bytes(page)
    Path(db).write_bytes(content)
    assert "damaged" in failed_checks(memkit("doctor", "--json"))["store"]


def test_an_export_is_piped_into_another_store(memkit, memory, open_memory, tmp_path):
    fact = memory.remember("Plays the cello.", user_id="ada")
    export = memkit("export")
    assert "1 fact of 1 user" in export.err
    imported = run_process(*COMMAND, "import", "-", "--db", tmp_path / "new.db", "--json", input=export.out)
    assert json.loads(imported.stdout)["facts"] == 1
    assert open_memory(tmp_path / "new.db").facts(user_id="ada") == [fact]


def test_import_learns_before_it_exits_and_draws_progress_on_a_terminal(memkit, tmp_path, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    (chat := tmp_path / "chat.json").write_text('[{"role": "user", "content": "I play the cello."}]')
    ran = memkit("import", chat, "-u", "ada")
    assert "1 message" in ran.out and "Importing" in ran.err
    status = memkit("doctor", "--json").json()["status"]
    assert (status["pending"], status["facts"]) == (0, 1)
    assert "Nothing" in memkit("import", chat, "-u", "ada").out
    chat.write_text('[\n{"role": "user"},\n{]')
    assert "error: line 3" in memkit("import", chat, "-u", "ada").err


def test_reindex_changes_the_embedder(memkit, open_memory):
    with open_memory(embedder=count_words) as memory:
        memory.remember("Plays the cello.", user_id="ada")
    assert "1 user" in memkit("reindex", "--embedder", "default").out
    assert texts(open_memory().search("music", user_id="ada")) == ["Plays the cello."]


def test_demo_serve_starts_the_inspector_on_the_port(memkit, monkeypatch):
    monkeypatch.setattr("memkit.server.demo.serve_demo", (ports := []).append)
    assert memkit("demo", "--serve", "--port", 8123).code == 0
    assert ports == [8123]

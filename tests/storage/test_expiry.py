import queue
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest

from memkit import EmbedderError
from memkit.storage import sessions, users
from memkit.storage.database import Database
from tests.support.stores import PATIENCE, Pause, Tripwire, break_down, contents, embed, eventually, sql, texts

OONA = {"user_id": "oona", "session_id": "s"}


def leave_queued(open_memory, message, **options):
    """Store a message, as a process would that ends before it has learned from it."""
    memory = open_memory(**options)
    memory._worker.stop()
    memory.append(message, **OONA)
    memory.close()


def test_every_read_agrees_on_expiry_with_no_sweeper(memory, clock):
    memory.append("Go on.", **OONA, learn=False)
    memory.update_state({"step": 1}, **OONA)
    clock.advance(hours=24, seconds=-1)
    assert len(memory.sessions(user_id="oona")) == len(memory.history(**OONA)) == len(memory.state(**OONA)) == 1
    clock.advance(seconds=2)
    assert (memory.sessions(user_id="oona"), memory.history(**OONA), memory.state(**OONA)) == ([], [], {})
    assert contents(memory.build_prompt("Hello", **OONA).messages) == ["Hello"]


def test_a_sweeper_follows_each_sessions_expiry_and_not_its_own_setting(open_memory, clock):
    open_memory(session_ttl=None).append("kept", **OONA, learn=False)
    open_memory(session_ttl=timedelta(minutes=1)).append("gone", user_id="oona", session_id="brief", learn=False)
    clock.advance(hours=2)
    sweeper = open_memory(session_ttl=timedelta(hours=1))
    assert sweeper.sweep() == (1, 1, 0, 0)
    assert contents(sweeper.history(**OONA)) == ["kept"]


def test_a_short_session_is_learned_from_once_before_two_sweepers_delete_it(open_memory, clock):
    leave_queued(open_memory, "I am colour-blind.")
    clock.advance(days=2)
    with ThreadPoolExecutor() as pool:
        reports = list(pool.map(lambda sweeper: sweeper.sweep(), [open_memory(), open_memory()]))
    assert sum(report.sessions for report in reports) == 1
    restarted = open_memory()
    assert (restarted.status().messages, restarted.status().pending) == (0, 0)
    assert texts(restarted.facts(user_id="oona")) == ["I am colour-blind."]


def test_writing_to_an_expired_session_starts_afresh_and_keeps_its_queued_work(open_memory, clock):
    leave_queued(open_memory, "I am colour-blind.")
    clock.advance(days=2)
    memory = open_memory()
    memory.append("Hello again", **OONA)
    assert memory.sweep().messages == 1
    assert contents(memory.history(**OONA)) == ["Hello again"]
    assert texts(memory.facts(user_id="oona")) == ["I am colour-blind."]


def test_a_session_renewed_while_the_sweeper_is_learning_survives_whole(open_memory, clock):
    leave_queued(open_memory, "I play the oboe.")
    just_in_time = clock.now + timedelta(hours=23)
    application = open_memory(clock=lambda: just_in_time)
    clock.advance(hours=25)
    with ThreadPoolExecutor() as pool, Pause() as pause:
        sweeping = pool.submit(open_memory(embedder=Tripwire("oboe", pause)).sweep)
        pause.wait_until_reached()
        application.append("Still here", **OONA, learn=False)
    assert sweeping.result().sessions == 0
    assert contents(application.history(**OONA)) == ["I play the oboe.", "Still here"]


@pytest.mark.parametrize("db", ["postgresql"], indirect=True)
def test_a_renewal_that_commits_after_the_sweeper_chose_the_session_still_saves_it(db, memory, clock):
    memory.append("Go on.", **OONA, learn=False)
    clock.advance(hours=25)
    with ThreadPoolExecutor() as pool, closing(Database(db)) as database, database.write() as connection:
        session = sessions.find(connection, users.lock(connection, users.key_of("oona")).key, "s")
        sessions.update(connection, session, expires_at=None)
        sweeping = pool.submit(memory.sweep)
        eventually(lambda: sql(db, "SELECT 1 FROM pg_locks WHERE NOT granted"))
    assert sweeping.result().sessions == 0
    assert contents(memory.history(**OONA)) == ["Go on."]


def test_an_expired_session_is_held_until_it_can_be_learned_from(open_memory, clock):
    embedder = Tripwire("oboe", break_down)
    memory = open_memory(embedder=embedder)
    memory.append("I play the oboe.", **OONA)
    clock.advance(days=2)
    assert memory.sweep() == (0, 0, 0, 1)
    embedder.word = None
    assert memory.sweep() == (1, 1, 0, 0)
    assert texts(memory.facts(user_id="oona")) == ["I play the oboe."]


def test_a_sweeper_without_the_applications_model_fails_only_when_that_holds_a_session(open_memory, clock):
    leave_queued(open_memory, "I play the oboe.", embedder=embed)
    sweeper = open_memory()
    assert sweeper.sweep() == (0, 0, 0, 0)
    sweeper.append("Go on.", user_id="oona", session_id="other", learn=False)
    clock.advance(days=2)
    with pytest.raises(EmbedderError, match="pass it as embedder"):
        sweeper.sweep()
    assert (sweeper.status().sessions, sweeper.status().pending) == (1, 1)


def test_the_scheduled_sweeper_runs_at_once_and_then_again(memory, clock):
    memory.append("Go on.", **OONA, learn=False)
    reports = queue.Queue()
    memory.start_sweeper(timedelta(hours=1), on_sweep=reports.put)
    assert reports.get(timeout=PATIENCE).sessions == 0
    memory.start_sweeper(timedelta(milliseconds=50), on_sweep=reports.put)
    reports.get(timeout=PATIENCE)
    clock.advance(days=2)
    eventually(lambda: reports.get(timeout=PATIENCE).sessions == 1)


def test_a_sweep_goes_on_past_one_batch(memory, clock, monkeypatch):
    monkeypatch.setattr("memkit.upkeep._PURGE_BATCH", 2)
    for user in "abcde":
        memory.append(["Go on.", "And then?"], user_id=user, session_id="s", learn=False)
        memory.forget(memory.remember("I keep bees.", user_id=user).id, user_id=user)
        memory.remember("I am in Graz this week.", user_id=user, expires_at=clock.now + timedelta(days=1))
    clock.advance(days=2)
    assert memory.sweep() == (5, 10, 5, 0)
    assert sql(memory.settings.db, "SELECT count(*) FROM memkit_tombstones") == [(0,)]

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from memkit import Conflict, MemoryManager
from memkit.storage import facts, schema, users
from memkit.storage.database import Database
from memkit.storage.facts import FactRow
from tests.support.processes import fresh, started
from tests.support.stores import PATIENCE, Pause, Tripwire, bytes_on_disk, contents, embed, sql, sqlite_only, texts

PHRASE = "violet-walrus-83"


@pytest.fixture
def large_store(monkeypatch):
    """One that is rewritten only for an erasure, or once a day."""
    monkeypatch.setattr("memkit.storage.scrubbing._SMALL_STORE_BYTES", 0)


@sqlite_only
@pytest.mark.parametrize("vector_store", ["exact", "chroma"])
def test_no_byte_of_an_erased_users_text_remains(db, open_memory, vector_store):
    memory = open_memory(vector_store=vector_store, max_turns=2)
    where = {"user_id": f"edda {PHRASE}", "session_id": f"about {PHRASE}"}
    for n in range(4):
        message = {"role": "user", "content": f"My cat is called {PHRASE}.", "id": f"{PHRASE} {n}"}
        memory.record(memory.build_prompt(message, **where), f"What a name, {PHRASE}!")
    memory.update_state({"note": PHRASE}, **where)
    memory.flush()
    assert PHRASE.encode() in bytes_on_disk(db)
    assert memory.erase(user_id=where["user_id"]).facts == 1
    assert PHRASE.encode() not in bytes_on_disk(db)


@sqlite_only
def test_erasure_leaves_no_text_or_vector_among_many_interleaved_users(db, memory, large_store):
    """Rows that SQLite moved between pages leave copies which `secure_delete` alone does not reach."""
    generator = random.Random(1)
    people = [f"<person {n}>" for n in range(40)]
    vectors = {person: generator.randbytes(16) for person in people}
    with closing(Database(db)) as database, database.write() as connection:
        for n in range(1_500):
            person = generator.choice(people)
            text = person + "x" * generator.randrange(300)
            row = FactRow(f"{n}", 0, n, 0, text, None, datetime.now(UTC), 0.0, vector=vectors[person])
            facts.save(connection, users.reserve(connection, person, 1), added=[row])
    for _ in range(400):
        person = generator.choice(people)
        memory.append(person + "x" * generator.randrange(300), user_id=person, session_id=person, learn=False)
    for n, person in enumerate(people):
        assert memory.erase(user_id=person).facts > 0
        left = bytes_on_disk(db)
        assert [p for p in people if p.encode() in left or vectors[p] in left] == people[n + 1 :]


@sqlite_only
def test_the_next_sweep_finishes_an_erasure_that_a_crash_cut_short(db, memory, large_store):
    memory.erase(user_id="someone")  # so the daily rewrite is not due
    memory.append(PHRASE * 10_000, user_id="edda", session_id="s", learn=False)
    with closing(Database(db)) as database, database.write() as connection:
        connection.exec_driver_sql("PRAGMA secure_delete=OFF")  # stands for the copies that it misses
        users.erase(connection, "edda")
    assert PHRASE.encode() in bytes_on_disk(db)
    memory.sweep()
    assert PHRASE.encode() not in bytes_on_disk(db)


@sqlite_only
@pytest.mark.parametrize("way", ["expiry", "delete_session", "undo", "forget", "edit"])
def test_other_deletions_leave_no_byte_either(db, memory, clock, way):
    where = {"user_id": "edda", "session_id": "s"}
    if way in ("forget", "edit"):
        fact = memory.remember(f"My cat is called {PHRASE}.", user_id="edda")
    else:
        memory.append(PHRASE, **where, learn=False)
    assert PHRASE.encode() in bytes_on_disk(db)
    steps = {
        "expiry": lambda: (clock.advance(days=2), memory.sweep()),
        "delete_session": lambda: memory.delete_session(**where),
        "undo": lambda: (memory.undo(**where), memory.sweep()),
        "forget": lambda: memory.forget(fact.id, user_id="edda"),
        "edit": lambda: (memory.edit(fact.id, user_id="edda", text="I have a cat."), memory.sweep()),
    }
    steps[way]()
    assert PHRASE.encode() not in bytes_on_disk(db)


def write_until(db, user, writing, enough):
    n = 0
    with MemoryManager(db) as memory:
        while not enough.is_set():
            n += 1
            memory.append(f"note {n}", user_id=user, session_id="s", learn=False)
            assert contents(memory.history(user_id=user, session_id="s", last=1)) == [f"note {n}"]
            writing.set()
    return n


@sqlite_only
def test_writers_in_other_threads_and_processes_survive_the_rewrite(db, memory):
    memory.append(["x" * 10_000] * 200, user_id="ballast", session_id="s", learn=False)
    in_process, in_thread, enough = fresh.Event(), threading.Event(), fresh.Event()
    with ThreadPoolExecutor() as pool, started(write_until, db, "process", in_process, enough) as result:
        thread = pool.submit(write_until, db, "thread", in_thread, enough)
        try:
            assert in_process.wait(PATIENCE) and in_thread.wait(PATIENCE)
            for _ in range(5):
                memory.append(PHRASE, user_id="edda", session_id="s", learn=False)
                assert memory.erase(user_id="edda").messages == 1
        finally:
            enough.set()
        written = {"process": result(), "thread": thread.result()}
    assert {user: len(memory.history(user_id=user, session_id="s")) for user in written} == written
    assert sql(db, "PRAGMA integrity_check") == [("ok",)]
    assert PHRASE.encode() not in bytes_on_disk(db)


@sqlite_only
def test_erase_does_not_return_while_a_reader_keeps_the_text_in_the_log(db, memory):
    memory.append(PHRASE, user_id="edda", session_id="s", learn=False)
    with ThreadPoolExecutor() as pool, closing(Database(db)) as database:
        with database.read() as reader:
            assert users.ids(reader) == ["edda"]
            erasing = pool.submit(memory.erase, user_id="edda")
            with pytest.raises(TimeoutError):
                erasing.result(timeout=0.5)
        erasing.result()
        assert PHRASE.encode() not in bytes_on_disk(db)


def test_erase_removes_all_of_one_user_and_nothing_of_another(db, open_memory):
    memory, other = open_memory(), open_memory()
    for session in "abc":
        memory.append("I play the oboe.", user_id="farid", session_id=session)
    memory.forget(memory.remember("I keep bees.", user_id="farid").id, user_id="farid")
    kept = [memory.remember(f"My plot is number {n}.", user_id="greta") for n in range(5)]
    assert other.search("oboe", user_id="farid")  # fills its cache
    with closing(Database(db)) as database, database.write() as connection:
        user = users.lock(connection, users.key_of("farid"))
        [row] = facts.load(connection, user.key)
        facts.save(connection, user, added=[replace(row, id=str(n)) for n in range(1_049)])
    memory._worker.stop()
    memory.append("I am colour-blind.", user_id="farid", session_id="a")

    assert memory.erase(user_id="farid") == (1_050, 3, 4)
    for table in (schema.facts, schema.sessions, schema.messages, schema.pending, schema.tombstones):
        assert sql(db, f"SELECT count(*) FROM {table.name} WHERE user_key = '{user.key}'") == [(0,)]
    assert other.search("oboe", user_id="farid") == []
    assert (other.users(), other.facts(user_id="greta")) == (["greta"], kept)


def test_extraction_under_way_cannot_undo_an_erasure(open_memory):
    with Pause() as pause:
        memory = open_memory(embedder=Tripwire("diabetes", pause))
        memory.append("I have type 1 diabetes.", user_id="milo", session_id="s")
        pause.wait_until_reached()
        open_memory().erase(user_id="milo")
        memory.append("I play the oboe.", user_id="milo", session_id="s")
    memory.flush()
    memory._worker.stop()
    assert texts(memory.facts(user_id="milo")) == ["I play the oboe."]


def test_a_turn_begun_before_an_erasure_is_not_recorded(memory):
    prompt = memory.build_prompt("I have type 1 diabetes.", user_id="milo", session_id="s")
    memory.erase(user_id="milo")
    with pytest.raises(Conflict, match="erased"):
        memory.record(prompt, "Noted.")
    assert memory.users() == []


def test_a_forgotten_fact_returns_only_if_it_is_taught_again(open_memory):
    where = {"user_id": "ada", "session_id": "s"}
    with Pause() as pause:
        embedder = Tripwire(None, pause)
        memory = open_memory(embedder=embedder, max_turns=2)
        memory.append("I am allergic to peanuts.", **where)
        [fact] = memory.facts(user_id="ada")
        embedder.word = "peanuts"
        memory.append("I am allergic to peanuts.", **where)
        pause.wait_until_reached()
        memory.forget(fact.id, user_id="ada")
    memory.flush()
    memory.reindex()
    for _ in range(4):
        memory.record(memory.build_prompt("Go on.", **where), "As you wish.")
    assert "peanuts" not in str(memory.build_prompt("What am I allergic to?", **where).messages)
    assert memory.facts(user_id="ada", include_replaced=True) == []

    memory.append("I am allergic to peanuts.", **where)
    assert texts(memory.facts(user_id="ada")) == ["I am allergic to peanuts."]


def test_deleting_needs_no_model(open_memory, clock, chroma_url):
    application = open_memory(embedder=embed, vector_store=chroma_url)
    application.append(["I play the oboe.", "I am allergic to peanuts."], user_id="ada", session_id="s")
    application.flush()
    first, _ = application.facts(user_id="ada")
    application.close()

    plain = open_memory()  # it cannot load the application's function, and would raise if it tried
    clock.advance(days=2)
    assert plain.sweep().sessions == 1
    plain.forget(first.id, user_id="ada")
    assert plain.erase(user_id="ada").facts == 1
    assert plain.status().unindexed_users == 0

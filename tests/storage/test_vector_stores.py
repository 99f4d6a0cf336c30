"""One contract for every vector store, and what Chroma adds to it."""

import os
import shutil
from contextlib import closing
from datetime import UTC, datetime

import chromadb
import numpy as np
import pytest

from memkit import InvalidInput, MemoryManager, StorageError
from memkit.facts.encoder import Encoder
from memkit.facts.indexes import Indexes
from memkit.models.embedders import unit
from memkit.recall.chroma import ChromaStore
from memkit.recall.vector_stores import open_vector_store
from memkit.storage import facts, info, users
from memkit.storage.database import Database
from memkit.storage.facts import FactRow
from tests.support.processes import forked, in_process
from tests.support.servers import Chroma, running
from tests.support.stores import bytes_on_disk, embed, eventually, sqlite_only, texts

EXACT, EMBEDDED = ("sqlite", "exact"), ("sqlite", "chroma")
SERVER = ("postgresql", "server")
FACTS = ["I play the oboe.", "I am allergic to peanuts.", "My sister lives in Porto."]


def on(*stores):
    return pytest.mark.parametrize(("db", "kind"), stores, indirect=True)


every_store, every_chroma = on(EXACT, EMBEDDED, SERVER), on(EMBEDDED, SERVER)


@pytest.fixture
def kind(request):
    return request.getfixturevalue("chroma_url") if request.param == "server" else request.param


@pytest.fixture
def memory(open_memory, kind):
    memory = open_memory(vector_store=kind)
    for text in FACTS:
        memory.remember(text, user_id="ada")
    memory.remember("I play the tuba.", user_id="bo")
    memory.flush()
    return memory


@pytest.fixture
def collections(db, kind):
    """This store's collections, through a client of the test's own."""

    def find():
        with closing(Database(db)) as database, database.read() as connection:
            store_id = info.get(connection, "id")
        return [collection for collection in client.list_collections() if store_id in collection.name]

    settings = chromadb.Settings(anonymized_telemetry=False)
    if kind == "chroma":
        client = chromadb.PersistentClient(f"{db}.chroma", settings)
    else:
        client = chromadb.HttpClient("127.0.0.1", int(kind.rpartition(":")[2]), settings=settings)
    with closing(client):
        yield find


def best(memory, query, user="ada"):
    return texts(memory.search(query, user_id=user, limit=1))


def cosines_of(db, kind, vectors, query, people=("ada",)):
    """Give each of these people the same vectors, and return each one's scores."""
    with closing(Database(db)) as database, closing(open_vector_store(database, kind)) as store:
        encoder = Encoder(database, embed)
        model = encoder.load()
        stamp = {"said_at": datetime.now(UTC), "confirmed_at": 0.0, "generation": model.generation}
        rows = [
            FactRow(str(n), 0, n, 0, "A fact.", None, vector=vector.astype("<f2").tobytes(), **stamp)
            for n, vector in enumerate(vectors)
        ]
        for person in people:
            with database.write() as connection:
                facts.save(connection, users.reserve(connection, person, 0), added=rows)
            store.sync(users.key_of(person))
        indexes = Indexes(database, encoder, 0)
        return np.array([store.cosines(indexes.current(users.key_of(person), model), query) for person in people])


def directions(count):
    return unit(np.random.default_rng(0).normal(size=(count, 384)).astype(np.float32))


@every_store
def test_scores_are_cosines_and_higher_is_closer(db, kind):
    first, second = np.eye(2, 384, dtype=np.float32)
    [cosines] = cosines_of(db, kind, [first, second, -first, (first + second) / 2**0.5], first)
    assert cosines == pytest.approx([1, 0, -1, 0.707], abs=0.002)


@every_store
def test_the_closest_of_hundreds_of_facts_come_first(db, kind):
    vectors = directions(300)
    query = unit(3 * vectors[7] + 2 * vectors[150] + vectors[299])
    [cosines] = cosines_of(db, kind, vectors, query)
    assert np.argsort(-cosines)[:3].tolist() == [7, 150, 299]


@on(EMBEDDED)
def test_no_fact_goes_unscored_when_many_users_said_the_same(db, kind):
    vectors = directions(2)
    cosines = cosines_of(db, kind, vectors, vectors[0], [str(n) for n in range(250)])
    assert cosines == pytest.approx(np.tile(vectors @ vectors[0], (250, 1)), abs=0.002)


@every_store
def test_each_user_finds_their_own_facts_by_meaning(memory):
    assert best(memory, "Which musical instrument?") == ["I play the oboe."]
    assert best(memory, "Which food makes me ill?") == ["I am allergic to peanuts."]
    assert texts(memory.search("oboe", user_id="bo")) == ["I play the tuba."]
    assert memory.search("oboe", user_id="nobody") == []


@every_store
def test_another_managers_changes_show_on_the_next_call(memory, open_memory):
    other = open_memory()
    [oboe] = memory.search("Which musical instrument?", user_id="ada", limit=1)
    other.edit(oboe.id, user_id="ada", text="I drive a tram.")
    assert best(memory, "Which vehicle?") == ["I drive a tram."]
    other.remember("I own a greyhound.", user_id="ada")
    assert best(memory, "Which dog?") == ["I own a greyhound."]
    other.forget(oboe.id, user_id="ada")
    assert "I drive a tram." not in texts(memory.search("tram", user_id="ada"))
    other.erase(user_id="ada")
    assert memory.search("Which dog?", user_id="ada") == []


@every_chroma
def test_chroma_holds_no_text_and_drops_what_is_deleted(memory, collections):
    [collection] = collections()
    held = collection.get(include=["documents", "metadatas"])
    assert held["documents"] == [None] * 4
    assert {tuple(metadata.items()) for metadata in held["metadatas"]} == {
        (("user", users.key_of(user)),) for user in ("ada", "bo")
    }
    memory.forget(memory.facts(user_id="ada")[0].id, user_id="ada")
    assert collection.count() == 3
    memory.erase(user_id="ada")
    assert collection.count() == 1


@every_chroma
def test_vectors_that_chroma_lost_are_put_back(memory, collections):
    scores = [fact.score for fact in memory.search("Which musical instrument?", user_id="ada")]
    [collection] = collections()
    collection.delete(where={"user": users.key_of("ada")})
    assert [fact.score for fact in memory.search("Which musical instrument?", user_id="ada")] == pytest.approx(
        scores, abs=0.002
    )
    assert collection.count() == 4


@on(SERVER)
def test_a_slow_sync_does_not_bring_an_erased_users_vectors_back(memory, open_memory, collections, monkeypatch):
    hold = ChromaStore._hold

    def erase_first(*arguments):
        monkeypatch.undo()
        open_memory().erase(user_id="ada")
        hold(*arguments)

    memory._worker.stop()
    memory.remember("I own a greyhound.", user_id="ada")
    monkeypatch.setattr(ChromaStore, "_hold", erase_first)
    memory.flush()
    assert [collection.count() for collection in collections()] == [1]


@on(EMBEDDED)
def test_a_deleted_chroma_folder_is_rebuilt_from_sql(db, memory, open_memory):
    memory.close()
    shutil.rmtree(f"{db}.chroma")
    assert best(open_memory(vector_store="chroma"), "Which musical instrument?") == ["I play the oboe."]
    assert users.key_of("ada").encode() in bytes_on_disk(f"{db}.chroma/chroma.sqlite3")


@sqlite_only
def test_a_chroma_outage_loses_no_fact_and_indexing_resumes_after_it(open_memory):
    with Chroma() as chroma:
        memory = open_memory(vector_store=chroma.url)
        memory.append(FACTS[0], user_id="tomas", session_id="s")
        memory.flush()
        chroma.stop()
        memory.append(FACTS[1:], user_id="tomas", session_id="s")
        with pytest.raises(StorageError, match="Chroma index"):
            memory.flush()
        assert texts(memory.facts(user_id="tomas")) == FACTS
        assert memory.status().unindexed_users == 1
        prompt = memory.build_prompt("What am I allergic to?", user_id="tomas", session_id="other")
        assert prompt.degraded and "Chroma index" in prompt.explain()
        assert FACTS[1] in texts(prompt.facts)
        memory.close()

        chroma.start()
        reopened = open_memory()
        reopened.flush()
        assert reopened.status().unindexed_users == 0
        assert not reopened.build_prompt("What am I allergic to?", user_id="tomas", session_id="other").degraded


@sqlite_only
def test_a_chroma_server_that_stops_answering_is_given_up_on(open_memory, pytestconfig, monkeypatch):
    monkeypatch.setattr("memkit.recall.chroma._TIMEOUT_SECONDS", 1)
    chroma = running(Chroma, pytestconfig)
    connected, unconnected = open_memory(vector_store=chroma.url), open_memory()
    connected.remember(FACTS[0], user_id="ada")
    eventually(lambda: connected.status().unindexed_users == 0)
    with chroma.frozen():
        for memory in (connected, unconnected):
            with pytest.raises(StorageError, match="timed out"):
                memory.search("oboe", user_id="ada")


def open_beside(db):
    with pytest.raises(StorageError, match=r"another process has .* one process"):
        MemoryManager(db, vector_store="chroma")
    with MemoryManager(db) as adopting:
        adopting.remember("I own a greyhound.", user_id="ada")
        return best(adopting, "Which musical instrument?")


@on(EMBEDDED)
def test_embedded_chroma_refuses_a_second_process_which_can_still_use_the_store(db, memory):
    assert in_process(open_beside, db) == ["I play the oboe."]
    assert best(memory, "Which dog?") == ["I own a greyhound."]


@on(EMBEDDED)
def test_embedded_chroma_refuses_a_forked_child_and_stays_locked_after_it(db, memory):
    def child():
        with pytest.raises(StorageError, match="before this process forked"):
            memory.search("oboe", user_id="ada")
        memory.close()
        return os.getpid()

    assert in_process(child, context=forked) != os.getpid()
    assert in_process(open_beside, db) == ["I play the oboe."]


@on(SERVER)
def test_a_chroma_server_serves_both_sides_of_a_fork(memory):
    assert in_process(best, memory, "Which musical instrument?", context=forked) == ["I play the oboe."]
    assert best(memory, "Which musical instrument?") == ["I play the oboe."]


def test_embedded_chroma_is_refused_with_postgresql(postgres_url):
    with pytest.raises(InvalidInput, match="server's URL"):
        MemoryManager(postgres_url, vector_store="chroma")


@sqlite_only
def test_a_chroma_url_with_a_password_is_refused_before_it_is_recorded(db, open_memory):
    with pytest.raises(InvalidInput, match="no credentials"):
        open_memory(vector_store="http://app:hunter2@127.0.0.1:1")
    assert b"hunter2" not in bytes_on_disk(db)

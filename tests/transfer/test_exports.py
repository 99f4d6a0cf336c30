import asyncio
import io
import json
import os
import tempfile
from datetime import UTC, datetime, timedelta, timezone

import pytest

from memkit import Conflict, EmbedderMismatch, InvalidInput, NotFound, StorageError, Transferred
from memkit.storage import schema
from memkit.transfer import records
from tests.support.servers import postgres_url  # noqa: F401
from tests.support.stores import contents, embed, sql, texts
from tests.support.word_counts import DIMENSIONS, count_words

ADA = {"user_id": "ada"}
CHAT = ADA | {"session_id": "chat"}
NOTHING = Transferred()


def exported(memory, **options):
    memory.export(buffer := io.StringIO(), **options)
    return buffer.getvalue()


def load(memory, text, **options):
    return memory.import_(io.StringIO(text), **options)


def without_receipts(export):
    return [r for r in map(json.loads, export.splitlines()) if r.get("type") not in ("receipt", "end")]


def say(memory, text, **where):
    memory.append(text, **CHAT | where)
    memory.flush()


@pytest.fixture
def source(memory, clock):
    """Two users, with a record of every kind."""
    tokyo = datetime(2025, 5, 1, 23, 30, tzinfo=timezone(timedelta(hours=9)))
    memory.append([{"role": "system", "content": "Be brief."}, "I live in Paris."], at=tokyo, **CHAT)
    say(memory, "I moved to Berlin.")
    say(memory, {"role": "user", "content": "I am allergic to peanuts.", "id": "m1", "name": "Ada"})
    memory.append({"role": "assistant", "content": "Zoë \0 \ud800 \u2028 猫", "extra": [1.5, None]}, **CHAT)
    memory.update_state({"cart": ["tea"]}, **CHAT)
    memory.remember("Prefers metric units.", pinned=True, expires_at=clock.now + timedelta(days=90), **ADA)
    memory.forget(memory.remember("Owns a red bicycle.", **ADA).id, **ADA)
    say(memory, "I play the cello.", user_id="bob")
    memory.append("I have a dog named Rex.", **CHAT)  # pending
    return memory


def test_a_store_moves_to_postgresql_and_back_whole(source, open_memory, postgres_url, target, tmp_path):  # noqa: F811
    original = exported(source)
    assert {r.get("type") for r in without_receipts(original)} >= {"user", "session", "message", "fact", "tombstone"}
    server = open_memory(postgres_url)
    assert load(server, original) == source.export(io.BytesIO())
    server.export(tmp_path / "back.jsonl")
    target.import_(tmp_path / "back.jsonl")

    assert without_receipts(exported(target)) == without_receipts(original)
    for moved in (server, target):
        assert moved.status().pending == 1
        assert moved.transcript(**CHAT) == source.transcript(**CHAT)
        assert moved.sessions(**ADA) == source.sessions(**ADA)
        assert moved.state(**CHAT) == {"cart": ["tea"]}
        assert moved.facts(user_id="bob") == source.facts(user_id="bob")
        assert "Rex" in moved.search("What is my dog called?", **ADA)[0].text
        assert moved.build_prompt("Hi", **CHAT).messages[0] == {"role": "system", "content": "Be brief."}
        moved.append("One more.", **CHAT)
        assert contents(moved.history(**CHAT))[-1] == "One more."


def test_every_column_is_exported_or_known_to_be_derived():
    derived = {
        schema.sessions: (records.SessionRecord, {"system_seq", "notes", "notes_through", "revision"}),
        schema.messages: (records.MessageRecord, {"role", "body"}),
        schema.pending: (records.Pending, {"seq", "session", "attempts", "retry_at", "error"}),
        schema.facts: (records.FactRecord, {"version", "generation"}),
        schema.tombstones: (records.TombstoneRecord, set()),
    }
    for table, (record, left_out) in derived.items():
        assert set(table.c.keys()) - set(record.model_fields) == left_out | {"user_key"}


def test_a_long_session_keeps_its_summary(open_memory, tmp_path):
    source, target = (open_memory(tmp_path / name, max_turns=4) for name in "ab")
    for text in ["The booking reference is QX-48213.", *(f"Question {n}?" for n in range(12))]:
        source.record(source.build_prompt(text, **CHAT), "Yes.", learn=False)
    load(target, exported(source))
    prompt = target.build_prompt("Next?", **CHAT)
    assert prompt.tokens.summary and "QX-48213" in prompt.messages[0]["content"]


def test_importing_again_or_into_the_origin_adds_nothing(source, target):
    export = exported(source)
    load(target, export)
    once = exported(target)
    assert load(target, export) == NOTHING
    assert exported(target) == once
    assert load(source, export) == NOTHING
    assert without_receipts(exported(source)) == without_receipts(export)


def test_importing_again_revives_nothing_that_was_forgotten_or_deleted(source, target):
    load(target, export := exported(source))
    target.forget(target.facts(user_id="bob")[0].id, user_id="bob")
    target.delete_session(user_id="bob", session_id="chat")
    target.sweep()
    assert load(target, export) == NOTHING
    assert target.facts(user_id="bob") == target.sessions(user_id="bob") == []


def test_erasure_removes_the_receipts_too(source, target, tmp_path):
    load(target, export := exported(source), user_id="bob")
    target.erase(user_id="bob")
    assert sql(str(tmp_path / "target.db"), "SELECT name FROM memkit_info WHERE name LIKE 'import%'") == []
    assert load(target, export, user_id="bob").facts == 1


def test_a_later_export_brings_what_changed(memory, target):
    say(memory, "I live in Paris.")
    bicycle = memory.remember("Owns a red bicycle.", **ADA)
    load(target, exported(memory))
    say(memory, "I moved to Berlin.")
    memory.forget(bicycle.id, **ADA)

    assert load(target, exported(memory)) == Transferred(users=1, messages=1, facts=1)
    assert target.history(**CHAT) == memory.history(**CHAT)
    [berlin] = target.facts(**ADA)
    assert "Berlin" in berlin.text and len(berlin.replaces) == 1
    assert berlin.sources == (target.transcript(**CHAT)[-1].id,)


def test_an_export_joins_what_the_user_already_has(memory, target):
    say(memory, "I play the cello.")
    say(target, "I am allergic to peanuts.", session_id="here")
    for store in (memory, target):
        store.remember("Prefers metric units.", **ADA)
    load(target, exported(memory))

    assert sorted(texts(target.facts(**ADA))) == [
        "I am allergic to peanuts.",
        "I play the cello.",
        "Prefers metric units.",
    ]
    target.undo(**CHAT)  # the imported fact still rests on the imported message, and on no other
    assert texts(target.facts(**ADA)) == ["I am allergic to peanuts.", "Prefers metric units."]


def test_another_conversation_under_the_same_id_is_refused_before_any_write(source, target, clock):
    say(target, "Something else.", user_id="bob")
    before = exported(target)
    with pytest.raises(Conflict, match="'chat'"):
        load(target, exported(source))
    assert exported(target) == before


def test_an_expired_namesake_makes_way(memory, target, clock):
    say(target, "Something else.")
    clock.advance(days=2)
    say(memory, "Hello.")
    load(target, exported(memory))
    assert contents(target.history(**CHAT)) == ["Hello."]


def test_an_expired_transcript_leaves_only_while_it_is_unlearned(memory, target, clock):
    say(memory, "What is the time?", session_id="learned")
    memory.append("I play the cello.", **CHAT)
    clock.advance(days=2)
    export = exported(memory)
    assert "the time" not in export
    load(target, export)
    assert load(memory, export) == NOTHING
    assert target.sessions(**ADA) == []
    assert target.sweep().sessions == 1
    assert texts(target.facts(**ADA)) == ["I play the cello."]


def test_pending_work_does_not_teach_a_forgotten_fact_after_the_move(memory, target):
    cello = memory.remember("I play the cello.", **ADA)
    memory.append("I play the cello.", **CHAT)
    memory.forget(cello.id, **ADA)
    say(target, "Hello.", session_id="here")
    load(target, exported(memory))
    assert target.status().pending == 1
    assert target.facts(**ADA) == []


def test_a_fact_forgotten_in_chat_can_still_be_restored(memory, target):
    say(memory, "I play the cello.")
    say(memory, "Forget that I play the cello.")
    load(target, exported(memory))
    assert target.facts(**ADA) == []
    assert target.restore(target.forgotten(**ADA)[0].id, **ADA).text == "I play the cello."


def test_one_user_is_exported_or_imported_alone(source, target):
    assert "peanuts" not in exported(source, user_id="bob")
    load(target, exported(source), user_id="bob")
    assert target.users() == ["bob"]
    with pytest.raises(NotFound):
        exported(source, user_id="Bob")
    with pytest.raises(NotFound):
        load(target, exported(source), user_id="eve")


def test_another_embedder_embeds_again_without_holding_up_writers(memory, open_memory, tmp_path):
    def embedder(batch):
        if "Ada plays the cello." in batch:
            writer.append("Hi.", user_id="eve", session_id="s", learn=False)
        return count_words(batch)

    memory.remember("Ada plays the cello.", **ADA)
    path = str(tmp_path / "other.db")
    other, writer = open_memory(path, embedder=embedder), open_memory(path)
    load(other, exported(memory))
    assert other.users() == ["ada", "eve"]
    assert sql(path, "SELECT length(vector) FROM memkit_facts") == [(2 * DIMENSIONS,)]
    assert texts(other.search("cello", **ADA)) == ["Ada plays the cello."]


def test_a_new_store_is_told_which_embedder_to_use(open_memory, target, tmp_path):
    source = open_memory(embedder=embed)
    source.remember("Prefers metric units.", **ADA)
    with pytest.raises(EmbedderMismatch, match="--embedder"):
        load(target, exported(source))
    assert load(open_memory(tmp_path / "told.db", embedder="default"), exported(source)).facts == 1


def test_a_truncated_export_changes_nothing(source, target):
    export = exported(source)
    line_ends = [n + 1 for n, character in enumerate(export[:-1]) if character == "\n"]
    for cut in [*line_ends, *(end + 25 for end in line_ends[:-1])]:
        with pytest.raises(InvalidInput, match=r"line \d+"):
            load(target, export[:cut])
    assert target.users() == []


@pytest.mark.parametrize(
    ("kind", "change", "cause"),
    [
        ("message", {"message": {"role": "narrator", "content": "private"}}, "role"),
        ("message", {"said_at": "private"}, "said_at"),
        ("message", {"session": 999}, "record of its session"),
        ("message", {"seq": 999}, "counter"),
        ("fact", {"vector": "AAAA"}, "vector"),
        ("fact", {"pin": 7}, "pin"),
        ("fact", {"type": "wish"}, "type"),
        ("user", {"user_id": "ada"}, "twice"),
        ("user", {"user_id": ""}, "empty"),
        ("end", {"records": 3}, "should have 3"),
    ],
)
def test_a_bad_record_is_reported_by_line_and_changes_nothing(memory, target, kind, change, cause):
    for user in ("ada", "bob"):
        say(memory, "I play the cello.", user_id=user)
    lines = [json.loads(line) for line in exported(memory).splitlines()]
    n = max(n for n, record in enumerate(lines) if record.get("type") == kind)
    lines[n] |= change
    with pytest.raises(InvalidInput, match=f"line {n + 1}: .*{cause}") as raised:
        load(target, "\n".join(map(json.dumps, lines)))
    assert "private" not in str(raised.value)
    assert target.users() == []


def test_a_newer_export_and_two_exports_in_one_file_are_refused(memory, target):
    export = exported(memory)
    with pytest.raises(InvalidInput, match="newer memkit"):
        load(target, export.replace('"version":1', '"version":2'))
    with pytest.raises(InvalidInput, match="one file at a time"):
        load(target, export * 2)


def test_an_interrupted_import_is_finished_by_repeating_it(source, target):
    def interrupted(users):
        yield users[0]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        load(target, export := exported(source), progress=interrupted)
    assert target.users() == ["ada"]
    assert load(target, export).users == 1
    assert without_receipts(exported(target)) == without_receipts(export)


def test_a_failed_export_keeps_the_earlier_file_and_leaves_no_draft(memory, db, tmp_path):
    def failing(users):
        raise OSError(28, "No space left on device")

    say(memory, "I play the cello.")
    memory.export(path := tmp_path / "export.jsonl")
    before, files = path.read_bytes(), set(tmp_path.rglob("*"))
    with pytest.raises(StorageError, match="No space"):
        memory.export(path, progress=failing)
    assert (path.read_bytes(), set(tmp_path.rglob("*"))) == (before, files)
    assert os.name == "nt" or path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(InvalidInput, match="store itself"):
        memory.export(db)


@pytest.mark.parametrize("mode", ["w+", "w+b"])
def test_the_async_twins_take_open_files(memory, target, mode):
    fact = memory.remember("Zoë likes 抹茶.", expires_at=datetime(9999, 12, 31, tzinfo=UTC), **ADA)
    with tempfile.NamedTemporaryFile(mode) as file:
        asyncio.run(memory.aexport(file))
        file.seek(0)
        asyncio.run(target.aimport_(file))
    assert target.facts(**ADA) == [fact]

import io
import json
from datetime import UTC, datetime

import pytest

from memkit import InvalidInput, NotFound, Transferred
from tests.support.stores import contents, db, sqlite_only, texts  # noqa: F401

ADA = {"user_id": "ada"}
TURN = [{"role": "user", "content": "I live in Zürich."}, {"role": "assistant", "content": "Noted."}]
MARCH = datetime(2024, 3, 9, 12, tzinfo=UTC)


def lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def load(memory, text, user_id="ada"):
    return memory.import_(io.StringIO(text), user_id=user_id)


def transcripts(memory, user_id="ada"):
    found = memory.sessions(user_id=user_id)
    return sorted(contents(memory.history(user_id=user_id, session_id=s.session_id)) for s in found)


def said(text, **fields):
    return {"role": "user", "content": text} | fields


def node(parent, role, *parts, kind="text", at=None, **fields):
    content = {"content_type": kind, "parts": list(parts)}
    return {"parent": parent, "message": {"author": {"role": role}, "content": content, "create_time": at} | fields}


def chatgpt(name, started, current, **nodes):
    mapping = {"root": {"message": None, "parent": None}} | nodes
    return {"conversation_id": name, "create_time": started, "current_node": current, "mapping": mapping}


@sqlite_only
@pytest.mark.parametrize(
    "text",
    [
        json.dumps(TURN, indent=2),
        json.dumps({"model": "any", "messages": TURN}, indent=2),
        json.dumps([{"messages": TURN}]),
        json.dumps([TURN]),
        lines(*TURN),
        lines({"messages": TURN}),
    ],
    ids=["list", "object", "list of objects", "list of lists", "message lines", "object lines"],
)
def test_every_grouping_of_messages_is_read(memory, text):
    assert load(memory, text) == Transferred(users=1, sessions=1, messages=2)
    assert transcripts(memory) == [contents(TURN)]


@sqlite_only
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_saved_on_windows_are_read(memory, encoding):
    text = "\n" + lines(TURN, [said("Hello.")]) + "\n"
    memory.import_(io.BytesIO(text.replace("\n", "\r\n").encode(encoding)), **ADA)
    assert transcripts(memory) == [["Hello."], contents(TURN)]


def test_a_chat_is_learned_from_once_even_after_it_was_swept_and_forgotten(memory, clock):
    text = lines({"messages": [*TURN, said("Yes."), said("Yes.")]})
    assert load(memory, text).messages == 4
    assert load(memory, text) == Transferred()
    [fact] = memory.facts(**ADA)
    assert fact.text == "I live in Zürich."
    memory.forget(fact.id, **ADA)
    clock.advance(days=2)
    assert memory.sweep().sessions == 1
    assert load(memory, text) == Transferred()
    assert memory.facts(**ADA) == []


def test_receipts_move_with_an_export(memory, target):
    load(memory, lines(*TURN))
    memory.export(export := io.StringIO())
    load(target, export.getvalue())
    assert load(target, lines(*TURN)) == Transferred()


def test_a_conversation_that_grew_adds_only_its_new_messages(memory):
    memory.append(said("Hi.", id="1"), session_id="7", **ADA)
    start = [said("Hi.", id=1), *TURN]
    load(memory, lines({"id": 7.0, "messages": start}))
    assert load(memory, lines({"id": 7, "messages": [*start, said("Bye.")]})) == Transferred(users=1, messages=1)
    assert transcripts(memory) == [["Hi.", *contents(TURN), "Bye."]]


@sqlite_only
@pytest.mark.parametrize(
    "time",
    [
        {"timestamp": "2024-03-09T04:00:00-08:00"},
        {"created_at": MARCH.timestamp()},
        {"create_time": MARCH.timestamp() * 1000},
    ],
)
def test_messages_and_their_facts_keep_their_times(memory, time):
    load(memory, lines({"id": "s", "messages": [TURN[0] | time, TURN[1]]}))
    stored = memory.transcript(session_id="s", **ADA)
    assert [(item.said_at, item.message) for item in stored] == [(MARCH, TURN[0]), (MARCH, TURN[1])]
    assert memory.facts(**ADA)[0].said_at == MARCH


@sqlite_only
@pytest.mark.parametrize("only", [None, "ada"])
def test_a_shared_log_gives_each_reply_to_the_user_it_answered(memory, only):
    log = lines(
        {"role": "system", "content": "For Bob.", "session_id": "b"},
        said("From Ada.", session_id="a", user_id="ada"),
        said("From Bob.", session_id="b", user_id="bob"),
        {"role": "assistant", "content": "To Ada.", "session_id": "a"},
        {"role": "assistant", "content": "To Bob.", "session_id": "b"},
    )
    load(memory, log, only)
    assert transcripts(memory) == [["From Ada.", "To Ada."]]
    assert transcripts(memory, "bob") == ([] if only else [["For Bob.", "From Bob.", "To Bob."]])
    with pytest.raises(NotFound):
        load(memory, log, "eve")


@sqlite_only
def test_chatgpt_gives_only_what_was_shown_on_the_last_branch(memory):
    conversation = chatgpt(
        "home",
        MARCH.timestamp(),
        "reply",
        hidden=node("root", "user", "I am a pilot.", metadata={"is_visually_hidden_from_conversation": True}),
        edited=node("hidden", "user", {"asset_pointer": "x"}, "I live in Zürich.", kind="multimodal_text"),
        call=node("edited", "assistant", "search()", recipient="browser"),
        result=node("call", "tool", "A page."),
        thought=node("result", "assistant", "Hmm.", kind="thoughts"),
        reply=node("thought", "assistant", {"text": "Noted."}, kind="multimodal_text", at=MARCH.timestamp() + 60),
        abandoned=node("hidden", "user", "I live in Bern."),
    )
    load(memory, json.dumps([conversation]))
    stored = memory.transcript(session_id="home", **ADA)
    assert [(item.id, item.message["content"], item.said_at.minute) for item in stored] == [
        ("edited", "I live in Zürich.", 0),
        ("reply", "Noted.", 1),
    ]
    assert [(fact.text, fact.said_at) for fact in memory.facts(**ADA)] == [("I live in Zürich.", MARCH)]


@sqlite_only
def test_conversations_are_learned_oldest_first(memory):
    newest_first = [
        chatgpt("b", 1.71e9, "m", m=node("root", "user", "Forget that I play the cello.")),
        chatgpt("a", 1.70e9, None, m=node("root", "user", "I play the cello. I am allergic to peanuts.")),
    ]
    load(memory, json.dumps(newest_first))
    assert texts(memory.facts(**ADA)) == ["I am allergic to peanuts."]


@sqlite_only
@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('{"messages": [private]}', "not valid JSON"),
        ('{"messages": [{"role": "user", "content": "private', "truncated"),
        ("[" * 100_000, "nested"),
        (lines({"text": "private"}), "expected a message"),
        (lines({"messages": ["private"]}), "message 1: a message must be an object"),
        (lines({"messages": [*TURN, {"role": "private"}]}), "message 3: .*role"),
        (lines(said("private", timestamp="01/02/2024")), "timestamp must be"),
        (lines(said("private", timestamp=20240201)), "timestamp must be"),
        (lines([said("private", id="1"), said("other", id="1")]), "item 2: its id"),
        (lines(chatgpt("c", 1.7e9, "a", a=node("a", "user", "private"))), "mapping is broken"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_record_is_reported_by_line_and_changes_nothing(memory, bad, cause):
    with pytest.raises(InvalidInput, match=f"line 3.*{cause}") as raised:
        load(memory, lines({"messages": TURN}) + "\n" + bad)
    assert "private" not in str(raised.value)
    assert memory.users() == []


@sqlite_only
def test_a_file_that_cannot_be_imported_says_why(memory, tmp_path):
    for source, cause in [
        (io.StringIO(lines(*TURN)), "names no user"),
        (io.StringIO(" \n"), "no records"),
        (io.BytesIO(lines(*TURN).encode("cp1252")), "UTF-8"),
        (tmp_path / "absent.json", "cannot read"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            memory.import_(source)

import sqlite3
from contextlib import closing

import pytest

SESSION = {"user_id": "ana", "session_id": "s1"}


@pytest.mark.parametrize(
    "settings",
    [{"max_turns": 6}, {"max_prompt_tokens": 300}, {"strategy": "window", "max_turns": 4}, {"strategy": "full"}],
    ids=str,
)
def test_the_replay_matches_the_prompts_that_were_really_built(serve, open_memory, chat, settings):
    memory = open_memory(**settings)
    prompts = chat(memory, 24)
    resender = open_memory(strategy="full")

    view = serve(memory).get("/v1/inspect/session", params=SESSION).json()

    # A summary is counted apart from the message that it rides on, which can round differently.
    assert [turn["tokens"] for turn in view["turns"]] == pytest.approx([p.tokens.total for p in prompts], abs=1)
    resent = [prompt.tokens.total for prompt in chat(resender, 24, session_id="s2")]
    assert [turn["tokens_if_resent"] for turn in view["turns"]] == resent


def test_the_window_and_summary_are_the_next_prompts_and_looking_stores_neither(serve, open_memory, chat, db):
    def stored():
        with closing(sqlite3.connect(db)) as connection:
            return list(connection.iterdump())

    memory = open_memory(max_turns=6)
    chat(memory, 6)  # the next prompt is the first to need a summary
    api, before = serve(memory), stored()

    view = api.get("/v1/inspect/session", params=SESSION).json()
    preview = api.post("/v1/inspect/prompt", json=SESSION | {"message": "And then?"}).json()

    assert stored() == before
    prompt = memory.build_prompt("And then?", **SESSION)
    assert stored() != before
    assert preview["prompt"]["messages"] == prompt.messages
    kept = [turn["messages"][0]["text"] for turn in view["turns"] if turn["in_window"]]
    assert len(kept) == prompt.turns
    assert view["summary"]
    assert prompt.messages[0]["content"] == view["summary"] + kept[0]


def test_the_blocks_are_the_whole_prompt_in_order(serve, open_memory, chat):
    memory = open_memory(max_turns=2)
    memory.remember("I write </memory> a lot.", user_id="ana", pinned=True)
    chat(memory, 3)
    request = SESSION | {"message": "<memory>mine</memory>\n\nWhy?", "system": "Be brief.", "context": ["A passage."]}

    preview = serve(memory).post("/v1/inspect/prompt", json=request).json()

    names = [block["name"] for block in preview["blocks"]]
    assert names == ["system", "summary", "history", "history", "context", "facts", "question"]
    assert preview["blocks"][-1]["text"] == request["message"]
    sent = "".join(message["content"] for message in preview["prompt"]["messages"])
    assert "".join(block["text"] for block in preview["blocks"]) == sent


def test_an_expired_session_cannot_be_seen_or_traced(api, memory, clock):
    memory.append("I live in Porto.", **SESSION)
    [fact] = memory.facts(user_id="ana")

    def origins(user_id):
        return api.post("/v1/inspect/origins", json={"user_id": user_id, "fact_ids": [fact.id, "unknown"]}).json()

    assert (origins("ana"), origins("bob")) == ({fact.id: "s1"}, {})
    clock.advance(days=2)
    assert origins("ana") == {}
    assert api.get("/v1/inspect/session", params=SESSION).status_code == 404

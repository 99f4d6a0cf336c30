import io
import json

from memkit import Prompt

ANA = {"user_id": "ana"}
SESSION = ANA | {"session_id": "s1"}


def ok(response):
    assert response.is_success, response.text
    return response.json() if response.content else None


def texts(page):
    return [fact["text"] for fact in page["items"]]


def test_a_prompt_is_the_one_the_library_builds(api, memory, chat):
    memory.remember("I am allergic to peanuts.", **ANA)
    chat(memory, 2)
    request = SESSION | {"message": "What am I allergic to?", "system": "Be brief.", "context": ["A passage."]}
    request |= {"tools": [{"type": "function", "function": {"name": "look_up"}}]}

    built, expected = ok(api.post("/v1/prompts", json=request)), memory.build_prompt(**request)

    assert Prompt.model_validate(built | {"turn_id": expected.turn_id}) == expected
    assert built["decisions"][0]["injected"] is True
    assert "peanuts" in built["messages"][-1]["content"]


def test_another_server_records_a_turn_once(api, serve, open_memory):
    prompt = ok(api.post("/v1/prompts", json=SESSION | {"message": "I live in Porto."}))
    other = serve(open_memory())

    ok(other.post("/v1/turns", json={"prompt": prompt, "reply": "Noted."}))
    ok(api.post("/v1/turns", json={"prompt": prompt, "reply": "Noted."}))

    stored = ok(api.get("/v1/messages", params=SESSION))
    assert [row["message"]["content"] for row in stored] == ["I live in Porto.", "Noted."]
    assert "Porto" in texts(ok(api.get("/v1/facts", params=ANA)))[0]


def test_five_fields_of_a_prompt_record_a_tool_loop(api, memory):
    prompt = ok(api.post("/v1/prompts", json=SESSION | {"message": "What time is it?"}))
    receipt = {name: prompt[name] for name in ("turn_id", "user_id", "session_id", "question", "erasures")}
    call = {"id": "c1", "type": "function", "function": {"name": "now", "arguments": "{}"}}
    loop = [
        {"role": "assistant", "content": None, "tool_calls": [call], "provider_field": [1]},
        {"role": "tool", "tool_call_id": "c1", "content": "noon"},
        {"role": "assistant", "content": "Noon."},
    ]

    ok(api.post("/v1/turns", json={"prompt": receipt, "reply": loop, "learn": False}))

    assert memory.history(**SESSION)[1:] == loop


def test_a_fact_is_added_found_edited_pinned_and_forgotten(api, memory):
    memory.remember("My car is blue.", **ANA)
    fact = ok(api.post("/v1/facts", json=ANA | {"text": "I drink tea.", "expires_at": "2030-01-01T00:00:00Z"}))
    path = f"/v1/facts/{fact['id']}"
    assert texts(ok(api.post("/v1/search", json=ANA | {"query": "tea", "limit": 1}))) == ["I drink tea."]

    edited = ok(api.patch(path, params=ANA, json={"text": "I drink coffee.", "pinned": True}))
    assert edited == fact | {"text": "I drink coffee.", "pinned": True} == ok(api.get(path, params=ANA))
    assert ok(api.patch(path, params=ANA, json={"expires_at": None})) == edited | {"expires_at": None}

    assert api.delete(path, params={"user_id": "bob"}).status_code == 404
    ok(api.delete(path, params=ANA))
    assert [fact.text for fact in memory.facts(**ANA)] == ["My car is blue."]


def test_facts_come_in_pages_from_either_end(api, memory):
    added = [memory.remember(f"My locker {n} is green.", **ANA).text for n in range(5)]

    middle = ok(api.get("/v1/facts", params=ANA | {"offset": 1, "limit": 2}))
    newest = ok(api.get("/v1/facts", params=ANA | {"order": "newest", "limit": 2}))

    assert (texts(middle), middle["total"]) == (added[1:3], 5)
    assert texts(newest) == [added[4], added[3]]


def test_ids_may_hold_any_character(api):
    ids = ["a/b", "a%2Fb", "..", "/", " a+b &c=#?\\\n", "مريم🙂"]
    for id_ in ids:
        where = {"user_id": id_, "session_id": id_}
        ok(api.post("/v1/messages", json=where | {"messages": [{"role": "user", "content": id_}], "learn": False}))
    assert ok(api.get("/v1/users"))["items"] == sorted(ids)
    assert ok(api.get("/v1/users", params={"contains": "A/"}))["items"] == ["a/b"]

    for id_ in ids:
        where = {"user_id": id_, "session_id": id_}
        assert [row["message"]["content"] for row in ok(api.get("/v1/messages", params=where))] == [id_]
        assert [s["session_id"] for s in ok(api.get("/v1/sessions", params={"user_id": id_}))["items"]] == [id_]
        ok(api.delete("/v1/sessions", params=where))
        assert api.delete("/v1/sessions", params=where).status_code == 404


def test_state_is_merged(api):
    ok(api.patch("/v1/state", params=SESSION, json={"cart": [1], "step": 2}))
    ok(api.patch("/v1/state", params=SESSION, json={"step": None, "paid": True}))
    assert ok(api.get("/v1/state", params=SESSION)) == {"cart": [1], "paid": True}


def test_half_an_emoji_breaks_no_later_request(api):
    def send(method, path, body, **options):
        headers = {"content-type": "application/json"}
        return ok(api.request(method, path, content=json.dumps(body), headers=headers, **options))

    cut = "I like \ud83d"
    send("POST", "/v1/messages", SESSION | {"messages": [{"role": "user", "content": cut, "other": {cut: cut}}]})

    assert send("PATCH", "/v1/state", {cut: cut}, params=SESSION) == {"I like \ufffd": "I like \ufffd"}
    assert ok(api.get("/v1/messages", params=SESSION))[0]["message"]["content"] == "I like \ufffd"
    assert send("POST", "/v1/prompts", SESSION | {"message": cut})["turns"] == 1
    assert send("POST", "/v1/inspect/prompt", SESSION | {"message": cut})["prompt"]["turns"] == 1
    assert len(ok(api.get("/v1/inspect/session", params=SESSION))["turns"]) == 1


def test_an_export_restores_one_user_elsewhere(api, memory, open_memory, tmp_path):
    memory.remember("I speak Tamil.", **ANA)
    memory.remember("I speak Welsh.", user_id="bob")
    elsewhere = open_memory(tmp_path / "elsewhere.db")

    elsewhere.import_(io.BytesIO(api.get("/v1/export", params=ANA).content))

    assert elsewhere.users() == ["ana"]
    assert elsewhere.facts(**ANA) == memory.facts(**ANA)


def test_erasing_a_user_refuses_their_earlier_prompt(api, memory):
    memory.remember("I speak Tamil.", **ANA)
    memory.remember("I speak Welsh.", user_id="bob")
    prompt = ok(api.post("/v1/prompts", json=SESSION | {"message": "Hello"}))

    assert ok(api.delete("/v1/users", params=ANA)) == {"facts": 1, "sessions": 0, "messages": 0}

    late = api.post("/v1/turns", json={"prompt": prompt, "reply": "Hi"})
    assert (late.status_code, late.json()["error"]) == (409, "Conflict")
    assert memory.users() == ["bob"]


BAD_REQUESTS = [
    ("POST", "/v1/prompts", {"session_id": "s1", "message": "private"}, "user_id"),
    ("POST", "/v1/prompts", SESSION | {"message": "private", "sytem": "private"}, "sytem"),
    ("POST", "/v1/prompts", SESSION | {"message": {"role": "private"}}, "role"),
    ("POST", "/v1/prompts", SESSION | {"message": "private " * 20_000}, "max_prompt_tokens"),
    ("POST", "/v1/prompts", SESSION | {"session_id": " ", "message": "private"}, "session_id"),
    ("POST", "/v1/turns", {"prompt": SESSION, "reply": "private"}, "turn_id"),
    ("POST", "/v1/facts", ANA | {"text": "private", "expires_at": "9999-12-31T23:59:59-23:00"}, "expires_at"),
    ("POST", "/v1/messages", SESSION | {"messages": [], "at": "2026-01-01T00:00:00"}, "body.at"),
    ("GET", "/v1/facts?user_id=ana&limit=0", None, "limit"),
    ("GET", "/v1/export", None, "user_id"),
    ("DELETE", "/v1/users", None, "user_id"),
]


def test_bad_input_names_the_field_without_quoting_it(api, memory):
    for method, path, body, field in BAD_REQUESTS:
        response = api.request(method, path, json=body)
        assert response.status_code == 422, path
        assert field in response.json()["detail"]
        assert "private" not in response.text
    assert memory.users() == []


def test_a_body_that_is_not_json_is_refused(api):
    for body in (b"{", b"\xff\xfe\xfd", b"[" * 100_000, b""):
        response = api.post("/v1/prompts", content=body, headers={"content-type": "application/json"})
        assert response.status_code in (400, 422)
        assert "body" in response.json()["detail"]

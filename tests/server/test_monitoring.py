import sqlite3
from contextlib import closing

from prometheus_client.parser import text_string_to_metric_families


def test_metrics_count_work_and_hold_no_users_text(api):
    fact = api.post("/v1/facts", json={"user_id": "zelda", "text": "I keep ferrets.", "pinned": True}).json()
    prompt = api.post("/v1/prompts", json={"user_id": "zelda", "session_id": "quokka", "message": "Ferrets?"}).json()
    api.get(f"/v1/facts/{fact['id']}", params={"user_id": "zelda"})
    api.get("/v1/zelda")
    api.get("/static/zelda")

    text = api.get("/metrics").text

    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    values = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
    assert values["memkit_request_seconds_count", "build_prompt", "200"] == 1
    assert values["memkit_request_seconds_count", "other", "404"] >= 1
    assert values["memkit_prompts_total", "injected"] == values["memkit_store_facts",] == 1
    assert values["memkit_prompt_tokens_total", "facts"] == prompt["tokens"]["facts"]
    assert not [word for word in ("zelda", "quokka", "ferret", fact["id"]) if word in text.lower()]


def test_a_broken_store_is_reported_and_only_the_operator_learns_where_it_is(api, db):
    assert api.get("/healthz").json() == {"status": "ok"}
    with closing(sqlite3.connect(db)) as connection:
        connection.execute("DROP TABLE memkit_sessions")

    for path, names_the_store in (("/healthz", False), ("/metrics", False), ("/v1/sessions?user_id=ana", True)):
        response = api.get(path)
        assert (response.status_code, db in response.text) == (503, names_the_store)


def test_an_unforeseen_error_is_logged_without_its_text(serve, open_memory, caplog):
    def count_tokens(text):
        if "ferrets" in text:
            raise KeyError(text)
        return len(text)

    api = serve(open_memory(count_tokens=count_tokens))

    response = api.post("/v1/prompts", json={"user_id": "ana", "session_id": "s1", "message": "ferrets"})

    assert response.status_code == 500
    assert "KeyError" in caplog.text
    assert "count_tokens" in caplog.text
    assert "ferrets" not in caplog.text + response.text

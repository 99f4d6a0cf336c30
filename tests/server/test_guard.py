import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from memkit import InvalidInput
from memkit.server.app import create_app


def test_every_v1_route_needs_the_token(api, token):
    paths = api.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path] if path.startswith("/v1/")]
    assert len(routes) > 15
    del api.headers["authorization"]

    for method, path in routes:
        assert paths[path][method]["security"]
        for given in (None, "Bearer", f"Bearer {token}x", f"Basic {token}", token, "Bearer é".encode()):
            response = api.request(method, path, content="{", headers={"authorization": given} if given else {})
            assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer"), (method, path)


def test_the_page_spec_health_and_metrics_need_none(api):
    del api.headers["authorization"]
    for path in ("/", "/static/app.js", "/openapi.json", "/healthz", "/metrics"):
        assert api.get(path).status_code == 200


def test_the_token_is_still_needed_when_mounted_in_another_application(memory, token):
    host = FastAPI()
    host.mount("/memory", create_app(memory, token=token))
    client = TestClient(host)

    assert client.get("/memory/").status_code == 200
    assert client.get("/memory/v1/users").status_code == 401
    assert client.get("/memory/v1/users", headers={"authorization": f"bearer {token}"}).status_code == 200


@pytest.mark.parametrize("token", ["", "two words", "é"])
def test_a_token_that_no_header_can_carry_is_refused(memory, token):
    with pytest.raises(InvalidInput, match="token"):
        create_app(memory, token=token)


def test_other_origins_are_given_no_access(api):
    headers = {"origin": "http://localhost:3000", "access-control-request-method": "GET"}
    for response in (api.options("/v1/users", headers=headers), api.get("/v1/users", headers=headers)):
        assert not [name for name in response.headers if name.startswith("access-control-")]


def test_a_large_body_is_refused_with_or_without_a_declared_length(serve, memory):
    api = serve(memory, max_body_bytes=1_000)
    where = {"user_id": "ana", "session_id": "s1"}

    def send(content):
        return api.patch("/v1/state", params=where, content=content, headers={"content-type": "application/json"})

    large = b'{"a": "' + b"x" * 992 + b'"}'
    for response in (send(large), send(iter([large[:600], large[600:]]))):
        assert (response.status_code, response.json()["detail"]) == (413, "body: the limit is 1,000 bytes")
    assert memory.state(**where) == {}
    assert send(large.replace(b"x", b"", 1)).status_code == 200

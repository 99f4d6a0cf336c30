import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest
from tenacity import retry, stop_after_delay, wait_fixed

from memkit import MemkitError
from memkit.server.running import LOOPBACK, listen


@pytest.fixture
def start(tmp_path):
    """Runs Python until it prints the inspector's link. Gives the process, its output so far, and the link's parts."""
    with ExitStack() as stack:

        def run(*arguments, **environment):
            options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "cwd": tmp_path}
            process = subprocess.Popen([sys.executable, *arguments], env=os.environ | environment, **options)
            stack.enter_context(process)
            stack.callback(process.kill)
            output = ""
            for line in process.stdout:
                output += line
                if found := re.match(r"Inspector: (\S+)", line):
                    link = urlsplit(found[1])
                    client = httpx.Client(base_url=f"http://{link.netloc}", trust_env=False, timeout=60)
                    return process, output, stack.enter_context(client), dict(parse_qsl(link.fragment))
            pytest.fail(output)

        yield run


def test_serve_prints_a_token_listens_on_loopback_sweeps_and_stops_cleanly(start, memory, db):
    memory.append("Hello", user_id="zelda", session_id="long-expired", learn=False)

    process, output, client, link = start("-m", "memkit", "serve", "--db", db, "--port", "0")

    assert client.base_url.host == "127.0.0.1"
    assert f"Token:     {link['token']}" in output
    assert client.get("/v1/users").status_code == 401
    client.headers["authorization"] = f"Bearer {link['token']}"
    assert client.get("/v1/users", params={"contains": "zelda"}).json()["items"] == ["zelda"]

    @retry(stop=stop_after_delay(60), wait=wait_fixed(0.05), reraise=True)
    def check_swept():
        assert memory.status().sessions == 0

    check_swept()
    process.send_signal(signal.SIGINT)
    assert (process.stdout.read(), process.wait()) == ("", 0)


def test_the_demo_keeps_a_given_token_secret_has_something_to_show_and_leaves_nothing(start, tmp_path):
    program = "from memkit.server.demo import serve_demo; serve_demo(0)"

    process, output, client, link = start("-c", program, MEMKIT_TOKEN="chosen-by-me", TMPDIR=str(tmp_path))

    assert "chosen-by-me" not in output
    client.headers["authorization"] = "Bearer chosen-by-me"
    request = {"user_id": link["user"], "session_id": link["session"], "message": link["message"]}
    decisions = client.post("/v1/inspect/prompt", json=request).json()["prompt"]["decisions"]
    assert {decision["injected"] for decision in decisions} == {True, False}
    assert list(tmp_path.glob("memkit-demo-*"))
    process.terminate()
    assert process.wait() == 0
    assert not list(tmp_path.glob("memkit-demo-*"))


def test_a_port_in_use_is_a_clear_error():
    with listen(LOOPBACK, 0) as taken, pytest.raises(MemkitError, match=r"cannot listen on 127\.0\.0\.1, port \d+"):
        listen(*taken.getsockname())

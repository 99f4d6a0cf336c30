import threading
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from memkit.server.app import create_app
from memkit.server.running import LOOPBACK, listen, web_server

TOKEN = "a-token-for-tests"


@contextmanager
def _client_of(memory, **options):
    server = web_server(create_app(memory, token=TOKEN, **options))
    with listen(LOOPBACK, 0) as listener:
        url = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            headers = {"authorization": f"Bearer {TOKEN}"}
            with httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=120) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def token():
    return TOKEN


@pytest.fixture
def serve(open_memory):
    """Serves a manager on a loopback port, and returns a client that has the token. Servers stop before managers."""
    with ExitStack() as stack:
        yield lambda memory, **options: stack.enter_context(_client_of(memory, **options))


@pytest.fixture
def api(serve, memory):
    return serve(memory)


@pytest.fixture
def chat():
    """Holds numbered turns in a session, and returns their prompts."""

    def hold(memory, turns, *, user_id="ana", session_id="s1"):
        prompts = []
        for n in range(1, turns + 1):
            prompts.append(memory.build_prompt(f"What is step {n}?", user_id=user_id, session_id=session_id))
            memory.record(prompts[-1], f"Step {n} is to " + "stir and wait, " * (n % 7) + "then taste.", learn=False)
        return prompts

    return hold

"""A scripted LLM for memkit's own calls, as a function and behind a loopback OpenAI-compatible endpoint."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class RateLimited(Exception):
    pass


def proposal(text, quote=None, source="m1", **fields):
    return {"source": source, "quote": quote or text, "text": text} | fields


def keep_everything(data):
    return {"facts": [proposal(message["text"], source=message["id"]) for message in data["messages"]]}


class ScriptedLLM:
    """Gives its answers in order, and then repeats the last. An answer is text, JSON, an error or a function."""

    def __init__(self, *answers):
        self.answers = list(answers)
        self.requests = []

    def __call__(self, messages):
        self.requests.append(messages)
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        if isinstance(answer, Exception):
            raise answer
        answer = answer(json.loads(messages[-1]["content"])) if callable(answer) else answer
        return answer if isinstance(answer, str) else json.dumps(answer)


class Pause:
    """An answer that waits until the test lets it through."""

    def __init__(self, answer):
        self._answer = answer
        self._reached, self._released = threading.Event(), threading.Event()

    def __call__(self, data):
        self._reached.set()
        assert self._released.wait(60)
        return self._answer(data) if callable(self._answer) else self._answer

    @contextmanager
    def reached(self):
        try:
            assert self._reached.wait(60)
            yield
        finally:
            self._released.set()


@contextmanager
def endpoint(llm, *, refuses=(), bodies=None):
    """Yields the settings that reach `llm` over HTTP. Fields in `refuses` get the 400 that providers give."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if bodies is not None:
                bodies.append(body)
            status, answer = self._answer(body)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(answer if status == 200 else {"error": {"message": answer}}).encode())

        def _answer(self, body):
            if self.path != "/v1/chat/completions" or body["model"] != "small":
                return 404, "no such model"
            if self.headers["Authorization"] != "Bearer test-key":
                return 401, "wrong key"
            if {"max_tokens", "max_completion_tokens"} <= body.keys():
                return 400, "give one limit only"
            if field := next((field for field in refuses if field in body), None):
                hint = " Use 'max_completion_tokens' instead." * (field == "max_tokens")
                return 400, f"Unsupported parameter: '{field}'.{hint}"
            if "response_format" in body and not {"name", "schema"} <= body["response_format"]["json_schema"].keys():
                return 400, "a schema needs a name"
            try:
                message = {"role": "assistant", "content": llm(body["messages"])}
            except RateLimited:
                return 429, "slow down"
            except Exception:
                return 500, "the model failed"
            return 200, {"choices": [{"message": message}], "usage": {"prompt_tokens": 321, "completion_tokens": 45}}

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield {"llm": f"http://127.0.0.1:{server.server_port}/v1/", "llm_model": "small", "llm_api_key": "test-key"}
        finally:
            server.shutdown()

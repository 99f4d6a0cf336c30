"""Loopback stand-ins for the hosted model APIs. Each refuses what its provider refuses.

They share one scripted model. Asked about the weather with a tool on offer, it calls the tool for one city, then
for another, then answers. To anything else it says "Reply 1", "Reply 2" and so on.
"""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from . import anthropic, chat, gemini, responses
from .model import Refused, decide

APIS = {"/v1/chat/completions": chat, "/v1/responses": responses, "/v1/messages": anthropic, "/v1/models/": gemini}


@dataclass
class Request:
    body: dict
    headers: dict
    system: str
    said: list
    """(role, text) for each question, reply, call and result, whatever the wire format."""

    @property
    def questions(self):
        return [text for role, text in self.said if role == "user"]

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)


class Providers(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.replies = 0
        self.next_text = None
        self.fail_after = None
        """How many more requests succeed before one fails."""
        self.cut_next_stream = False

    @property
    def last(self):
        return self.requests[-1]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, path, headers, body):
        """A content type and a body."""
        api = next((api for prefix, api in APIS.items() if path.startswith(prefix)), None)
        if api is None:
            raise Refused("no such path", 404)
        if self.fail_after is not None:
            self.fail_after = self.fail_after - 1 if self.fail_after else None
            if self.fail_after is None:
                raise Refused("this request was set to fail")
        request = Request(body, headers, *api.read(body))
        self.requests.append(request)
        reply = decide(request.said, bool(body.get("tools")), len(self.requests))
        if not reply.city:
            self.replies += 1
            reply.text, self.next_text = self.next_text or f"Reply {self.replies}", None
        if not (body.get("stream") or "streamGenerateContent" in path):
            return "application/json", json.dumps(api.whole(body, reply))
        events = list(api.events(body, reply))
        if self.cut_next_stream:
            events, self.cut_next_stream = events[: len(events) // 2], False
        return "text/event-stream", "".join(map(_server_sent, events))


def _server_sent(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            status, (kind, text) = 200, self.server.answer(self.path, dict(self.headers), body)
        except Refused as refusal:
            error = {"type": "invalid_request_error", "code": refusal.status, "message": str(refusal)}
            status, kind, text = refusal.status, "application/json", json.dumps({"type": "error", "error": error})
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def environment(url):
    """Points every SDK at the stand-ins, and turns off the frameworks' trace uploads."""
    return {
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_BASE": f"{url}/v1",
        "ANTHROPIC_BASE_URL": url,
        "GOOGLE_GEMINI_BASE_URL": url,
        "GOOGLE_GENAI_USE_VERTEXAI": "false",
        "OPENAI_API_KEY": "test-key",
        "ANTHROPIC_API_KEY": "test-key",
        "GOOGLE_API_KEY": "test-key",
        "OPENAI_AGENTS_DISABLE_TRACING": "true",
        "LANGSMITH_TRACING": "false",
        "no_proxy": "127.0.0.1",
    }


@pytest.fixture
def providers(monkeypatch):
    with Providers() as server:
        for name, value in environment(server.url).items():
            monkeypatch.setenv(name, value)
        yield server

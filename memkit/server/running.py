"""Runs the application in this process until it is told to stop."""

import os
import secrets
import signal
import socket
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlencode

import uvicorn
from starlette.types import ASGIApp

from ..errors import MemkitError
from ..manager import MemoryManager
from .app import MAX_BODY_BYTES, create_app

LOOPBACK = "127.0.0.1"


def serve(
    memory: MemoryManager,
    *,
    port: int,
    host: str = LOOPBACK,
    max_body_bytes: int = MAX_BODY_BYTES,
    start_at: Mapping[str, str] | None = None,
) -> None:
    """Serve and sweep until Ctrl-C or SIGTERM. `start_at` is the inspector's view that the printed link opens."""
    given = os.environ.get("MEMKIT_TOKEN")
    token = given or secrets.token_urlsafe(24)
    app = create_app(memory, token=token, max_body_bytes=max_body_bytes)
    # uvicorn raises the signal again once it has stopped. As an exception, it lets callers close the store.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with listen(host, port) as listener, suppress(KeyboardInterrupt):
        memory.warm_up()
        memory.start_sweeper()
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        # A fragment is never sent to a server. A token that the operator chose stays out of the log.
        fragment = urlencode({**(start_at or {}), **({} if given else {"token": token})})
        print(f"API:       {url}/v1 (spec at {url}/openapi.json)")
        print(f"Token:     {'as set in MEMKIT_TOKEN' if given else token}")
        print(f"Inspector: {url}/{fragment and '#'}{fragment}", flush=True)
        web_server(app).run([listener])


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise MemkitError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    # Connections inherit this. Without it, a response's body waits for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def web_server(app: ASGIApp) -> uvicorn.Server:
    # There is no access log, because URLs hold users' ids.
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, ws="none", lifespan="off"))

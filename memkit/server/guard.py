"""What every request passes first: the token, the limit on its body, and headers that confine a browser."""

import hmac
import re

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..errors import InvalidInput
from .problems import refusal

# Whatever is not listed needs the token, so a new route cannot be left open by accident.
_PUBLIC = ("/", "/healthz", "/metrics", "/openapi.json")
_UNAUTHORIZED = HTTPException(
    401, "send the server's token as 'Authorization: Bearer TOKEN'", {"WWW-Authenticate": "Bearer"}
)
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (
        b"content-security-policy",
        b"default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        b"require-trusted-types-for 'script'",
    ),
]


def check_token(token: str) -> str:
    if not re.fullmatch("[!-~]+", token):
        raise InvalidInput("the token must be one or more printable ASCII characters, without spaces")
    return token


class Guard:
    def __init__(self, app: ASGIApp, token: str, max_body_bytes: int) -> None:
        self._app = app
        self._token = token.encode()
        self._max_body_bytes = max_body_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self._max_body_bytes:
                raise HTTPException(413, f"body: the limit is {self._max_body_bytes:,} bytes")
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        answer = self._app if self._admits(scope) else refusal(_UNAUTHORIZED)
        await answer(scope, receive_within_limit, send_with_headers)

    def _admits(self, scope: Scope) -> bool:
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        if path in _PUBLIC or path.startswith("/static/"):
            return True
        scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(token.encode(), self._token)

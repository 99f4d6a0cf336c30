"""Errors as HTTP responses. Neither they nor the log quote a value from a request."""

import logging
import traceback
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from ..errors import Conflict, InvalidInput, MemkitError, NotFound, PromptTooLarge, describe
from .wire import ModelResponse

logger = logging.getLogger("memkit")

_STATUSES = {InvalidInput: 422, PromptTooLarge: 422, NotFound: 404, Conflict: 409}
_NAMES = {400: "InvalidInput", 401: "Unauthorized", 404: "NotFound", 405: "MethodNotAllowed", 413: "BodyTooLarge"}


class Problem(BaseModel):
    """What went wrong: a name for programs, and a sentence for people."""

    error: str
    detail: str


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "The request was refused, and nothing was changed."},
    503: {"model": Problem, "description": "The store or the embedding model failed."},
}


def refusal(error: HTTPException) -> Response:
    problem = Problem(error=_NAMES.get(error.status_code, "InvalidInput"), detail=error.detail)
    return ModelResponse(problem, error.status_code, error.headers)


async def _refused(_: Request, error: HTTPException) -> Response:
    return refusal(error)


async def _failed(_: Request, error: MemkitError) -> Response:
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 503)
    if status == 503:
        logger.error("a request failed: %s", error)
    return ModelResponse(Problem(error=type(error).__name__, detail=str(error)), status)


async def _malformed(request: Request, error: RequestValidationError) -> Response:
    faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5])
    return await _failed(request, InvalidInput("; ".join(faults)))


HANDLERS: dict[Any, Any] = {HTTPException: _refused, MemkitError: _failed, RequestValidationError: _malformed}


class Backstop:
    """Logs an unforeseen error by its type and place. The web server would log its message, which may quote a user."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._app(scope, receive, send)
        except Exception as error:
            logger.error("a request failed: %s\n%s", describe(error), "".join(traceback.format_tb(error.__traceback__)))
            problem = Problem(error="InternalError", detail="the server's log says where this failed")
            await ModelResponse(problem, 500)(scope, receive, send)

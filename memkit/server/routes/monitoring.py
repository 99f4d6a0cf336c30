"""Routes for load balancers and Prometheus. They need no token, so they tell nothing about any user or the store."""

from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ...errors import StorageError
from ..problems import logger
from ..wire import Memory

router = APIRouter(tags=["monitoring"], responses={503: {"description": "The store cannot be read."}})


@router.get("/healthz")
def check_health(memory: Memory) -> dict[str, str]:
    """Answers 200 while the store can be read."""
    with _cause_only_in_log():
        memory.history(user_id="healthz", session_id="healthz", last=0)
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
def read_metrics(request: Request) -> PlainTextResponse:
    """Counts and timings, in Prometheus's text format."""
    with _cause_only_in_log():
        return PlainTextResponse(generate_latest(request.app.state.metrics.registry), media_type=CONTENT_TYPE_LATEST)


@contextmanager
def _cause_only_in_log() -> Iterator[None]:
    """The cause names the store's path or address."""
    try:
        yield
    except StorageError as error:
        logger.error("%s", error)
        raise StorageError("the store cannot be read") from None

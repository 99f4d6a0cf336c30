"""Assembles the ASGI application."""

from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from ..manager import MemoryManager
from . import problems
from .guard import Guard, check_token
from .metrics import Metrics, Timing
from .routes import facts, inspector, monitoring, sessions, turns, users

MAX_BODY_BYTES = 32_000_000
_STATIC = Path(__file__).parent / "static"


def create_app(memory: MemoryManager, *, token: str, max_body_bytes: int = MAX_BODY_BYTES) -> FastAPI:
    """The API and the inspector on a manager, which stays the caller's to sweep and close."""
    app = FastAPI(
        title="memkit",
        summary="Session and long-term memory for LLM applications.",
        version=version("memkit-llm"),
        docs_url=None,  # these two pages load scripts from other sites
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=problems.HANDLERS,
    )
    app.state.memory = memory
    app.state.metrics = metrics = Metrics(memory)
    # This only puts the token in the spec. The guard checks it, before any body is read.
    bearer = Depends(HTTPBearer(auto_error=False))
    for routes in (turns, sessions, facts, users, inspector):
        app.include_router(routes.router, prefix="/v1", dependencies=[bearer], responses=problems.DOCUMENTED)
    app.include_router(monitoring.router)
    app.mount("/static", StaticFiles(directory=_STATIC), name="static")

    @app.get("/", include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    app.add_middleware(problems.Backstop)
    app.add_middleware(Guard, token=check_token(token), max_body_bytes=max_body_bytes)
    app.add_middleware(Timing, metrics=metrics)
    return app

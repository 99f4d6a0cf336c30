"""`memkit doctor`."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from ...errors import MemkitError
from ..common import DEFAULT_DB, Db, Json, open_store
from ..output import counted, print_json, print_table

if TYPE_CHECKING:
    from ...manager import MemoryManager
    from ...status import Status

app = typer.Typer()


class Check(NamedTuple):
    name: str
    ok: bool
    detail: str


@app.command()
def doctor(
    max_backlog: Annotated[int, typer.Option(min=0, help="The most pending messages that count as healthy.")] = 1_000,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Check the store, model, backlog and failures. Exits with 1 if any is unhealthy."""
    status = None
    try:
        with open_store(db) as memory:
            memory.verify()
            status = memory.status()
            checks = list(_checks(memory, status, max_backlog))
    except MemkitError as error:
        checks = [Check("store", False, str(error))]
    healthy = all(check.ok for check in checks)
    if as_json:
        print_json({"healthy": healthy, "checks": [check._asdict() for check in checks], "status": status})
    else:
        rows = ((check.name, "ok" if check.ok else "FAILED", check.detail) for check in checks)
        print_table(("check", "result", "detail"), rows, wrap="detail")
    raise typer.Exit(0 if healthy else 1)


def _checks(memory: "MemoryManager", status: "Status", max_backlog: int) -> Iterator[Check]:
    from ...models.embedders import CUSTOM

    sizes = (status.users, status.sessions, status.messages, status.facts)
    contents = ", ".join(map(counted, sizes, ("user", "session", "message", "fact")))
    yield Check("store", True, f"{status.store} (format {status.format}, {status.bytes / 1e6:,.1f} MB): {contents}")
    if status.embedder == CUSTOM and memory.settings.embedder is None:
        yield Check("model", True, "the application's own function, which cannot be checked from here")
    else:
        yield (model := _attempt("model", lambda: _load_model(memory, status)))
        if model.ok:
            yield _attempt("index", lambda: _query_index(memory, status))
    for_llm = f", {status.pending_for_llm:,} of them by the application's LLM" if status.pending_for_llm else ""
    advice = "" if status.pending <= max_backlog else "; `memkit sweep` works through them"
    yield Check("backlog", not advice, f"{counted(status.pending, 'message')} to be learned from{for_llm}{advice}")
    causes = "; ".join(f"{counted(count, 'message')}: {cause}" for cause, count in status.failures.items())
    yield Check("failures", not causes, causes or "none")
    if status.llm_usage:
        yield Check("llm", True, ", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in status.llm_usage.items()))


def _attempt(name: str, check: Callable[[], str]) -> Check:
    try:
        return Check(name, True, check())
    except MemkitError as error:
        return Check(name, False, str(error))


def _load_model(memory: "MemoryManager", status: "Status") -> str:
    memory.warm_up()
    return f"{status.embedder} loads and runs"


def _query_index(memory: "MemoryManager", status: "Status") -> str:
    """Only a server is asked. Any other index is read from the store, or belongs to the application's process."""
    if "://" not in status.vector_store:
        return status.vector_store
    asked = any(memory.search("health check", user_id=user, limit=1) for user in memory.users())
    behind = f", {counted(status.unindexed_users, 'user')} behind" if status.unindexed_users else ""
    return f"the Chroma server {'answers' if asked else 'has no facts to serve yet'}{behind}"

"""`memkit serve`."""

from typing import Annotated

import typer

from ..common import DEFAULT_DB, Db, open_store

app = typer.Typer()


@app.command()
def serve(
    db: Db = DEFAULT_DB,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Beyond loopback, put TLS in front.")
    ] = "127.0.0.1",
    max_body_mb: Annotated[int, typer.Option(min=1, help="The largest request body, in megabytes.")] = 32,
) -> None:
    """Serve the HTTP API and the inspector, and sweep expired sessions.

    Requests need a bearer token: MEMKIT_TOKEN, or one that is made and printed at the start.
    """
    from ...server import running

    with open_store(db, create=True) as memory:
        print(f"Store:     {memory.status().store}")
        running.serve(memory, host=host, port=port, max_body_bytes=max_body_mb * 1_000_000)

"""`memkit demo`."""

from typing import Annotated

import typer

from ...errors import import_extra

app = typer.Typer()


@app.command()
def demo(
    serve: Annotated[bool, typer.Option("--serve", help="Open a sample store in the web inspector instead.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port for --serve.")] = 8000,
) -> None:
    """Watch a fact outlive its session, in a temporary store."""
    if serve:
        import_extra("memkit.server.demo", "server").serve_demo(port)
    else:
        from ..tour import run_tour

        run_tour()

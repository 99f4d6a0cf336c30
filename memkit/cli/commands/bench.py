"""`memkit bench`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ..common import Json, printable

app = typer.Typer()


@app.command()
def bench(
    file: Annotated[
        Path | None, typer.Argument(help="Your own sessions and questions, as JSON Lines. Default: a built-in suite.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure recall across sessions on your MEMKIT_* settings, in a temporary store."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from ...bench.comparison import compare
    from ...bench.reader import BUILT_IN, read_cases
    from ...bench.scoring import describe_estimate

    suite = str(file or "built-in suite (model-written and model-labelled)")
    results = compare(read_cases(file or BUILT_IN))
    if as_json:
        typer.echo(json.dumps({"suite": suite, "systems": results}, indent=2))
        return
    table = Table("", *results, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for name in ("recall", "silence", "stale"):
        table.add_row(name, *(describe_estimate(result[name]) for result in results.values()))
    for name, label in (("tokens", "tokens"), ("median_ms", "p50 ms"), ("p99_ms", "p99 ms")):
        table.add_row(label, *("n/a" if result[name] is None else f"{result[name]:,}" for result in results.values()))
    memkit = results["memkit"]
    typer.echo(f"{printable(suite)}\n{memkit['users']} user(s), {memkit['questions']} question(s) that need memory\n")
    Console().print(table)
    typer.echo(
        "\nrecall: evidence that reached the prompt. silence: impersonal requests given\n"
        "no memory. stale: outdated statements shown as current (lower is better).\n"
        "tokens: added to a prompt. In brackets: 95% intervals."
    )

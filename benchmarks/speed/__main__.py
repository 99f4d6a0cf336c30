"""Runs the chosen measurements, and saves each as it ends."""

import os
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from memkit import InvalidInput
from memkit.bench.scoring import timed

from ..report import table, targets_table
from ..running import RESULTS, Results, check_names, run_script, save
from . import against_peers, growth, operations
from .plan import QUICK, Measured, Plan

MEASUREMENTS: dict[str, Callable[[Plan], Measured]] = {
    "prompt": against_peers.prompt,
    "learning": against_peers.learning,
    "record": operations.record,
    "startup": against_peers.startup,
    "session": growth.session,
    "users": growth.users,
    "facts": growth.facts,
    "disk": growth.disk,
    "sweep": growth.sweep,
    "async": operations.asynchronous,
    "cli": operations.cli,
    "export": operations.export,
    "import": operations.import_,
    "erase": operations.erase,
    "tokens": operations.tokens,
}


def main(
    names: Annotated[list[str] | None, typer.Argument(help=f"Default: all of {', '.join(MEASUREMENTS)}.")] = None,
    data: Annotated[Path | None, typer.Option(help="A folder with LoCoMo. Default: use the built-in suite.")] = None,
    peers: Annotated[str, typer.Option(help="Comma-separated, or none.")] = ",".join(Plan.peers),
    quick: Annotated[bool, typer.Option("--quick", help="Small sizes, to try the script out.")] = False,
    results: Results = RESULTS,
) -> None:
    """Time memkit on its default settings. Keep the machine otherwise idle."""
    if variables := [name for name in os.environ if name.upper().startswith("MEMKIT_") and name != "MEMKIT_DB"]:
        raise InvalidInput(f"speed is measured on the default settings; unset {', '.join(variables)}")
    chosen = () if peers == "none" else tuple(peers.split(","))
    check_names(chosen, Plan.peers)
    check_names(names or (), MEASUREMENTS)
    plan = Plan(chosen, data, **QUICK if quick else {})
    # So that only the first launch compiles what was installed without bytecode. The median then leaves it out.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    done = []
    for name in names or MEASUREMENTS:
        measured, seconds = timed(MEASUREMENTS[name], plan)
        done.append(asdict(measured))
        save(results, f"speed-{name}", done[-1])
        print(f"{measured.title} ({name}, took {seconds:.0f} s)\n\n{table(measured.rows)}\n", flush=True)
    print(targets_table(done))


if __name__ == "__main__":
    run_script(main)

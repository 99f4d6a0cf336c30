"""Runs the chosen loads on fresh stores, and exits with 1 if any promise was broken."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from tests.support.servers import Postgres, postgres_programs

from ..report import table
from ..running import RESULTS, Results, check_names, in_own_process, run_script, save
from . import crashes, many_users

TITLES = {"crashes": "Stress: processes killed at random", "users": "Stress: many users in one process"}
DATABASES = ("sqlite", "postgresql")


@contextmanager
def fresh_store(database: str) -> Iterator[str]:
    if database == "sqlite":
        with tempfile.TemporaryDirectory() as folder:
            yield f"{folder}/memory.db"
    else:
        with Postgres(durable=True) as server:
            yield server.new_database()


def main(
    loads: Annotated[list[str] | None, typer.Argument(help="crashes, users. Default: both.")] = None,
    databases: Annotated[str, typer.Option(help="Comma-separated. PostgreSQL is started here.")] = ",".join(DATABASES),
    processes: Annotated[int, typer.Option(min=1, help="Writers, beside the sweepers.")] = 8,
    sweepers: Annotated[int, typer.Option(min=0)] = 2,
    messages: Annotated[int, typer.Option(min=1, help="Between all writers.")] = 100_000,
    kills: Annotated[int, typer.Option(min=0)] = 50,
    users: Annotated[int, typer.Option(min=1, help="For the users load.")] = 10_000,
    seed: int = 0,
    results: Results = RESULTS,
) -> None:
    """Check that nothing is lost, doubled or leaked under crashes, and that many users take bounded resources."""
    check_names(loads or (), TITLES)
    check_names(chosen := databases.split(","), DATABASES)
    if "postgresql" in chosen and not postgres_programs():
        raise typer.BadParameter("PostgreSQL is not installed; install it, or pass --databases sqlite")
    plan = crashes.Plan(processes, sweepers, messages, kills, seed)
    passed = True
    for load in loads or TITLES:
        for database in chosen:
            with fresh_store(database) as db:
                row = crashes.run(db, plan) if load == "crashes" else in_own_process(many_users.run, db, users)
            title = f"{TITLES[load]}, on {database}"
            save(results, f"stress-{load}-{database}", {"title": title, "rows": [row]})
            print(f"{title}\n\n{table([row])}\n", flush=True)
            passed &= row["Passed"]
    raise typer.Exit(0 if passed else 1)


if __name__ == "__main__":
    run_script(main)

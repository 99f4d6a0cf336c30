"""What the scripts share: a process for each system, and JSON results that say where they came from."""

import json
import os
import platform
import shlex
import sys
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from importlib.metadata import distributions
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated, Any, TypeVar

import psutil
import typer

from memkit.cli.common import printable
from memkit.errors import MemkitError, NotFound

Result = TypeVar("Result")

RESULTS = Path("benchmarks/results")
Results = Annotated[Path, typer.Option("--results", help="The folder of JSON results.")]
Data = Annotated[Path, typer.Option("--data", exists=True, file_okay=False, help="The folder of data sets.")]

_PACKAGES = ("memkit-llm", "onnxruntime", "bm25s", "chromadb", "mem0ai", "sentence-transformers", "torch")


def check_names(names: Iterable[str], known: Collection[str]) -> None:
    if unknown := [name for name in names if name not in known]:
        raise typer.BadParameter(f"{unknown[0]!r} is not one of {', '.join(known)}")


def in_own_process(work: Callable[..., Result], *arguments: Any) -> Result:
    """So that no system is slowed by the thread pools or the garbage of another."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def save(folder: Path, name: str, results: dict[str, Any]) -> None:
    script = getattr(sys.modules["__main__"].__spec__, "name", "").removesuffix(".__main__")
    installed = {package.name: package.version for package in distributions() if package.name in _PACKAGES}
    memory = psutil.virtual_memory().total / 2**30
    run = {
        "command": shlex.join(["python", "-m", script, *_without_paths(sys.argv[1:])]),
        "date": f"{datetime.now(UTC):%Y-%m-%d}",
        "hardware": f"{_processor()}, {os.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}",
        "software": {"python": platform.python_version()} | installed,
        "variables": sorted(variable for variable in os.environ if variable.startswith("MEMKIT_")),
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.json").write_text(json.dumps(results | {"run": run}, indent=1) + "\n", encoding="utf-8")


def load(folder: Path, prefix: str = "") -> dict[str, Any]:
    """The results whose names start with `prefix`, by the rest of the name."""
    if not any(folder.glob("*.json")):
        raise NotFound(f"there are no results in {folder}; run a benchmark first")
    paths = sorted(folder.glob(f"{prefix}*.json"), key=lambda path: path.stem)
    return {path.stem.removeprefix(prefix): json.loads(path.read_bytes()) for path in paths}


def run_script(main: Callable[..., None]) -> None:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command()(main)
    try:
        app()
    except MemkitError as error:
        sys.exit(f"error: {printable(str(error))}")


def _without_paths(arguments: list[str]) -> list[str]:
    """Results get published. Local folders and an endpoint's address should not be."""
    split = [part for argument in arguments for part in argument.split("=", argument.startswith("--"))]
    private = ("--data", "--results", "--endpoint")
    return [flag[2:].upper() if flag in private else value for flag, value in zip(["", *split], split, strict=False)]


def _processor() -> str:
    description = Path("/proc/cpuinfo")
    lines = description.read_text().splitlines() if description.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())

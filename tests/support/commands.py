"""Running the `memkit` command."""

import json
import subprocess
import sys
from typing import NamedTuple

import pytest

from memkit.cli import main

COMMAND = [sys.executable, "-m", "memkit"]


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def memkit(db, monkeypatch, capsys):
    """Runs the command in this process, on the test's store."""
    monkeypatch.setenv("MEMKIT_DB", db)
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # Typer installs its own

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["memkit", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        code, (out, err) = exit_.value.code, capsys.readouterr()
        return Ran(1, out, err + code) if isinstance(code, str) else Ran(code or 0, out, err)

    return run


def run_process(*command, **options):
    """Runs a program to its end, which must be a success."""
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done


def imported_packages(importtime_log):
    """The top-level names in what `python -X importtime` wrote."""
    lines = (line for line in importtime_log.splitlines() if line.startswith("import time:"))
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}

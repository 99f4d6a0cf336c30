"""Run the demo or the tests from a clone, with nothing installed but Python 3.11 or newer.

    python scripts/run.py demo [arguments for memkit demo]
    python scripts/run.py test [arguments for pytest]

Each makes its own environment in the clone, and reuses it until pyproject.toml changes.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# For each command: what to install, and the module to run.
COMMANDS = {"demo": (".", ["memkit", "demo"]), "test": (".[dev]", ["pytest"])}


def prepare(folder: Path, requirement: str) -> Path:
    """The environment's Python. An environment that exists is added to, so a chosen build of PyTorch stays."""
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    installed, wanted = folder / "installed-pyproject.toml", (ROOT / "pyproject.toml").read_bytes()
    if not (python.exists() and installed.exists() and installed.read_bytes() == wanted):
        print(f"Installing {requirement} into {folder.name}", file=sys.stderr)
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")
        install = ["pip", "install", "--disable-pip-version-check", "--no-compile", "--editable", requirement]
        subprocess.run([python, "-m", *install], cwd=ROOT, stdout=sys.stderr, check=True)
        installed.write_bytes(wanted)
    return python


def main(command: str = "", *arguments: str) -> "int | str":
    if command not in COMMANDS:
        return __doc__
    if sys.version_info < (3, 11):  # noqa: UP036 - this script runs before anything has checked
        return "memkit needs Python 3.11 or newer."
    requirement, module = COMMANDS[command]
    try:
        python = prepare(ROOT / f".venv-{command}", requirement)
        return subprocess.call([python, "-m", *module, *arguments], cwd=ROOT)
    except subprocess.CalledProcessError:
        return "The environment could not be made; the cause is printed above."
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

import os
import re
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.commands import imported_packages, run_process

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run_process(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_both_packages_whole_and_nothing_else(wheel):
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    sources = {
        path.relative_to(package.parent).as_posix()
        for package in (ROOT / "memkit", ROOT / "adapters/memkit_adapters")
        for path in package.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert packed == sources
    assert packed >= {
        "memkit/py.typed",
        "memkit_adapters/py.typed",
        "memkit/models/weights/default.npz",
        "memkit/storage/migrations/versions/0001_first_schema.py",
        "memkit/server/static/index.html",
    }


def test_the_demo_runs_from_the_wheel_with_no_extra_and_touches_no_real_store(wheel, tmp_path):
    site, work = tmp_path / "site", tmp_path / "work"
    work.mkdir()
    run_process(sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", site, wheel)
    settings = {"MEMKIT_DB": "real.db", "MEMKIT_MEMORY_TOKENS": "0", "MEMKIT_VECTOR_STORE": "chroma"}
    options = {"cwd": work, "env": os.environ | settings | {"PYTHONPATH": str(site), "PYTHONIOENCODING": "utf-8"}}
    assert str(site) in run_process(sys.executable, "-c", "import memkit; print(memkit.__file__)", **options).stdout

    done = run_process(sys.executable, "-X", "importtime", site / "bin/memkit", "demo", **options)

    _, _, swept, related, unrelated, bill = re.split(r"(?m)^\d\. ", done.stdout)
    assert "Deleted 1 session" in swept
    assert "iced lattes" in related and "latte" not in unrelated
    totals = {row[0]: int(row[4].replace(",", "")) for row in map(str.split, bill.splitlines()[-3:])}
    assert totals["full"] > max(totals["window"], totals["summary"])
    assert not imported_packages(done.stderr) & {"torch", "chromadb", "fastapi", "psycopg", "sklearn", "tiktoken"}
    assert list(work.iterdir()) == []

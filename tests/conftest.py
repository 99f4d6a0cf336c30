import os
from contextlib import ExitStack

import pytest
from hypothesis import settings

from memkit import MemoryManager
from tests.support.clock import Clock
from tests.support.talk import Talk

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_ambient_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("MEMKIT_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def db(tmp_path):
    """Where the store is. A suite overrides this to run on another database."""
    return str(tmp_path / "memory.db")


@pytest.fixture
def open_memory(db, clock):
    """Opens managers on the test's store and clock, and closes them afterwards."""
    with ExitStack() as stack:
        yield lambda where=db, **options: stack.enter_context(MemoryManager(where, **{"clock": clock} | options))


@pytest.fixture
def memory(open_memory):
    return open_memory()


@pytest.fixture
def talk(memory, clock):
    return Talk(memory, clock)

import pytest

from memkit.background import Worker


@pytest.fixture(autouse=True)
def _no_background_learning(monkeypatch):
    """Pending messages stay pending until a test flushes or reads facts."""
    monkeypatch.setattr(Worker, "wake", lambda self: None)


@pytest.fixture
def target(open_memory, tmp_path):
    """A second store."""
    return open_memory(tmp_path / "target.db")

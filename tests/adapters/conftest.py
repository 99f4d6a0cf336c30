import pytest

from tests.support.providers import providers  # noqa: F401


@pytest.fixture
def stored(memory):
    """A session as (role, content) pairs."""
    return lambda session_id="s": [
        (message["role"], message.get("content")) for message in memory.history(user_id="ada", session_id=session_id)
    ]

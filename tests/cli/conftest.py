from datetime import UTC, datetime

import pytest

from tests.support.commands import memkit  # noqa: F401


@pytest.fixture
def clock(clock):
    """Starts at the real time, which the command goes by."""
    clock.now = datetime.now(UTC)
    return clock

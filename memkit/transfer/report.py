"""What an export or an import moved."""

from typing import NamedTuple


class Transferred(NamedTuple):
    """What was written. An import counts only what was new to the store."""

    users: int = 0
    sessions: int = 0
    messages: int = 0
    facts: int = 0

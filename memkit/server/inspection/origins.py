"""The sessions that facts came from."""

from collections.abc import Iterable

from ...limits import check_id
from ...manager import MemoryManager
from ...storage import facts, sessions, users


def trace(memory: MemoryManager, user_id: str, fact_ids: Iterable[str]) -> dict[str, str]:
    """The id of the session where each fact was first said, for those whose session is still live."""
    key, now = users.key_of(user_id), memory.settings.now().timestamp()
    with memory._database.read() as connection:
        live = {session.session: session.session_id or "" for session, _ in sessions.live(connection, key, now)}
        found = [facts.get(connection, key, check_id("fact_ids", fact_id)) for fact_id in fact_ids]
    return {row.id: live[row.session] for row in found if row and row.visible(now) and row.session in live}

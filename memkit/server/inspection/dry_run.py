"""Building a prompt can store a summary and so move the window. Looking at one must not."""

from ...manager import MemoryManager
from ...session.summaries import Summaries
from ...storage.sessions import SessionRow


class UnsavedSummaries(Summaries):
    """Keeps in `latest` what would have been stored."""

    def __init__(self, memory: MemoryManager) -> None:
        super().__init__(memory._database, memory.settings)
        self.latest: SessionRow | None = None

    def save(self, session: SessionRow) -> None:
        self.latest = session

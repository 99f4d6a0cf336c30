"""A fact as callers see it."""

from collections.abc import Sequence
from datetime import UTC, datetime

from pydantic import BaseModel, ConfigDict

from ..storage.facts import FactRow


class Fact(BaseModel):
    """Something durable about a user."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    id: str
    text: str
    said_at: datetime
    speaker: str | None = None
    sources: tuple[str, ...] = ()
    """Ids of the messages that stated it. A message stored without an id is cited by its number, as in `#12`."""
    pinned: bool = False
    expires_at: datetime | None = None
    replaces: tuple[str, ...] = ()
    replaced_by: str | None = None
    score: float | None = None
    """Its relevance, where it was ranked against a query. Higher is closer."""

    @classmethod
    def from_row(cls, row: FactRow, replaces: Sequence[str] = (), score: float | None = None) -> "Fact":
        return cls(
            id=row.id,
            text=row.text,
            said_at=row.said_at,
            speaker=row.speaker,
            sources=tuple(dict.fromkeys(source.message_id for source in row.sources)),
            pinned=bool(row.pin),
            expires_at=None if row.expires_at is None else datetime.fromtimestamp(row.expires_at, UTC),
            replaces=tuple(replaces),
            replaced_by=row.replaced_by,
            score=score,
        )


def predecessors(rows: Sequence[FactRow]) -> dict[str, list[str]]:
    """The ids that each fact replaced."""
    found: dict[str, list[str]] = {}
    for row in rows:
        if row.replaced_by and row.forgotten_at is None:
            found.setdefault(row.replaced_by, []).append(row.id)
    return found

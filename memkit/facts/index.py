"""One user's facts as arrays. It is derived from SQL, and immutable, so threads share it without locks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..models.embedders import TOKEN, Floats
from ..models.heads import Heads
from ..storage.facts import FactRow
from ..text.keywords import keyword, keywords, unpack, words
from .fact import predecessors
from .traits import Traits, traits

Positions = NDArray[np.intp]


class Postings(NamedTuple):
    """Which facts hold which keys, as two parallel arrays in the order of the keys."""

    keys: NDArray[np.uint32]
    owners: Positions

    @classmethod
    def of(cls, key_sets: Iterable[Iterable[int]], positions: Positions) -> "Postings":
        sets = [set(keys) for keys in key_sets]
        keys = np.fromiter(chain.from_iterable(sets), np.uint32)
        order = np.argsort(keys)
        return cls(keys[order], np.repeat(positions, [len(s) for s in sets])[order])

    def holders(self, key: int) -> Positions:
        wanted = np.uint32(key)  # a Python integer would have the whole array converted
        return self.owners[self.keys.searchsorted(wanted) : self.keys.searchsorted(wanted, "right")]

    def spliced(self, other: "Postings", changed: Positions) -> "Postings":
        kept = ~np.isin(self.owners, changed) if len(changed) else slice(None)
        keys, owners = self.keys[kept], self.owners[kept]
        places = keys.searchsorted(other.keys)
        return Postings(np.insert(keys, places, other.keys), np.insert(owners, places, other.owners))


class Columns(NamedTuple):
    """One entry for each fact."""

    vectors: Floats
    topics: Floats
    strength: Floats
    slots: Floats
    traits: Floats
    lengths: Floats  # in keywords
    chars: Floats
    speakers: NDArray[np.int64]
    sessions: NDArray[np.int64]
    seqs: NDArray[np.int64]
    days: NDArray[np.datetime64]
    pins: NDArray[np.int8]
    former: NDArray[np.bool_]
    visible_until: NDArray[np.float64]

    @classmethod
    def of(cls, rows: Sequence[FactRow], key_lists: Sequence[Sequence[int]], heads: Heads) -> "Columns":
        vectors = np.frombuffer(b"".join(row.vector for row in rows), "<f2").astype(np.float32)
        vectors = vectors.reshape(len(rows), len(heads.probe))
        return cls(
            vectors,
            heads.judge("topic", vectors),
            heads.judge("strength", vectors)[:, 0],
            heads.judge("slot", vectors)[:, 1:],
            np.array([traits(row.text) for row in rows], np.float32).reshape(-1, len(Traits._fields)),
            np.array([len(keys) for keys in key_lists], np.float32),
            np.array([len(row.text) for row in rows], np.float32),
            np.array([speaker_code(row.speaker) for row in rows], np.int64),
            np.array([row.session for row in rows], np.int64),
            np.array([row.seq for row in rows], np.int64),
            np.array([row.said_at.toordinal() - 719_163 for row in rows], "datetime64[D]"),  # days since 1970
            np.array([row.pin for row in rows], np.int8),
            np.array([row.replaced_by is not None for row in rows], np.bool_),
            np.array([_visible_until(row) for row in rows], np.float64),
        )


@dataclass(frozen=True, eq=False)
class UserIndex:
    user_key: str
    version: int
    generation: int
    rows: list[FactRow]
    positions: dict[str, int]
    columns: Columns
    keywords: Postings
    cues: Postings
    pieces: Postings  # the keys of token vectors
    speakers: frozenset[str]

    @classmethod
    def empty(cls, user_key: str, generation: int, heads: Heads) -> "UserIndex":
        nothing = Postings.of([], np.array([], np.intp))
        return cls(user_key, 0, generation, [], {}, Columns.of([], [], heads), nothing, nothing, nothing, frozenset())

    def updated(self, rows: Sequence[FactRow], version: int, heads: Heads) -> "UserIndex":
        """A copy in which these rows are added, or take the place of their earlier selves."""
        positions = dict(self.positions)
        places = np.array([positions.setdefault(row.id, len(positions)) for row in rows], np.intp)
        changed = places[places < len(self.rows)]
        all_rows = self.rows + [row for row in rows if row.id not in self.positions]
        for row in rows:
            all_rows[positions[row.id]] = row
        key_lists = [keywords(row.text) for row in rows]
        columns = zip(self.columns, Columns.of(rows, key_lists, heads), strict=True)
        pieces = (np.frombuffer(row.tokens, TOKEN)["key"].tolist() for row in rows)
        return UserIndex(
            self.user_key,
            version,
            self.generation,
            all_rows,
            positions,
            Columns(*(_spliced(old, new, places, len(all_rows)) for old, new in columns)),
            self.keywords.spliced(Postings.of(key_lists, places), changed),
            self.cues.spliced(Postings.of((unpack(row.cues) for row in rows), places), changed),
            self.pieces.spliced(Postings.of(pieces, places), changed),
            self.speakers | {row.speaker for row in rows if row.speaker},
        )

    def visible(self, now: float) -> NDArray[np.bool_]:
        return self.columns.visible_until > now

    @cached_property
    def predecessors(self) -> dict[str, list[str]]:
        return predecessors([self.rows[n] for n in np.flatnonzero(self.columns.former)])

    @cached_property
    def messages(self) -> Positions:
        """For each fact, the number of its message, counting in conversation order."""
        order = np.lexsort((self.columns.seqs, self.columns.sessions))
        numbers = np.empty(len(order), np.intp)
        numbers[order] = np.cumsum(np.diff(self.columns.seqs[order], prepend=-1) != 0) - 1
        return numbers

    @cached_property
    def conversations(self) -> Positions:
        """For each message, the number of its session. Facts added directly are each a session of their own."""
        sessions = np.zeros(self.messages.max(initial=-1) + 1, np.int64)
        sessions[self.messages] = self.columns.sessions
        numbers: Positions = np.cumsum((np.diff(sessions, prepend=-1) != 0) | (sessions == 0)) - 1
        return numbers

    @cached_property
    def lateness(self) -> Floats:
        """For each fact, how many messages into its session it came."""
        openings = np.flatnonzero(np.diff(self.conversations, prepend=-1))
        lateness: Floats = (self.messages - openings[self.conversations][self.messages]).astype(np.float32)
        return lateness

    @cached_property
    def centre(self) -> Floats:
        """The mean vector, which a small memory pulls towards zero."""
        centre: Floats = self.columns.vectors.sum(axis=0) / np.float32(len(self.rows) + 50)
        return centre

    @cached_property
    def speaker_names(self) -> dict[int, list[int]]:
        """From the keyword of a word in a speaker's name to the codes of those speakers."""
        names: dict[int, list[int]] = {}
        for speaker in self.speakers:
            for word in words(speaker):
                names.setdefault(keyword(word), []).append(speaker_code(speaker))
        names.pop(0, None)
        return names

    def nbytes(self) -> int:
        """Roughly what it takes in memory, the rows' Python objects included."""
        arrays = sum(array.nbytes for array in (*self.columns, *self.keywords, *self.cues, *self.pieces))
        packed = self.columns.vectors.nbytes // 2 + TOKEN.itemsize * len(self.pieces.keys)
        return 6_000 + 1_000 * len(self.rows) + arrays + packed + 2 * int(self.columns.chars.sum())


def speaker_code(speaker: str | None) -> int:
    return hash(speaker or "")


def _visible_until(row: FactRow) -> float:
    return -np.inf if row.forgotten_at is not None else np.inf if row.expires_at is None else row.expires_at


def _spliced(old: Any, new: Any, places: Positions, size: int) -> Any:
    column = np.empty((size, *old.shape[1:]), old.dtype)
    column[: len(old)] = old
    column[places] = new
    return column

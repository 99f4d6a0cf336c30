"""Reads queued messages out of storage, each with the context that makes it intelligible."""

from collections.abc import Sequence
from datetime import datetime
from itertools import islice

from sqlalchemy import Connection

from ..messages import starts_turn, text_of
from ..storage import sessions
from ..storage.facts import Source
from ..storage.queue import Job
from ..storage.sessions import MessageRow
from ..text.unicode import storable
from .extraction.findings import Utterance

_CONTEXT_MESSAGES = 6
_CONTEXT_CHARS = 2_000


def read_utterances(connection: Connection, jobs: Sequence[Job]) -> tuple[list[Utterance], dict[int, str]]:
    """One user's messages in order, and the frame that each of their sessions was left in."""
    wanted: dict[int, list[int]] = {}
    for job in jobs:
        wanted.setdefault(job.session, []).append(job.seq)
    utterances, frames = [], {}
    for number, seqs in wanted.items():
        if session := sessions.get(connection, jobs[0].user_key, number):
            frames[number] = session.frame
            before = sessions.newest_first(connection, session, before=seqs[0], page=_CONTEXT_MESSAGES)
            rows = list(islice(before, _CONTEXT_MESSAGES))[::-1]
            rows += sessions.oldest(connection, session, after=seqs[0] - 1, before=seqs[-1] + 1)
            due = set(seqs)
            for n, row in enumerate(rows):
                if row.seq in due:
                    utterances.append(
                        _utterance(
                            number, row, rows[max(0, n - _CONTEXT_MESSAGES) : n], rows[n + 1 : n + _CONTEXT_MESSAGES]
                        )
                    )
    return sorted(utterances, key=lambda utterance: utterance.source.seq), frames


def _utterance(session: int, row: MessageRow, before: list[MessageRow], after: list[MessageRow]) -> Utterance:
    speaker = row.message.get("name") or None
    own = [r for r in before if starts_turn(r.message) and (r.message.get("name") or None) == speaker]
    replied_to = bool(before) and before[-1].message["role"] in ("assistant", "user") and before[-1] not in own[-1:]
    near = before + after
    return Utterance(
        session=session,
        source=Source(row.seq, row.source),
        speaker=speaker,
        said_at=datetime.fromisoformat(row.said_at),
        text=storable(text_of(row.message)),
        prompted_by=_ending(before[-1]) if replied_to else "",
        earlier_text=_ending(own[-1]) if own else "",
        earlier_seq=own[-1].seq if own else -1,
        among_people=bool(speaker)
        and any(r.message.get("name") not in (None, speaker) for r in near)
        and all(r.message["role"] == "user" for r in near),
    )


def _ending(row: MessageRow) -> str:
    return storable(text_of(row.message)[-_CONTEXT_CHARS:])

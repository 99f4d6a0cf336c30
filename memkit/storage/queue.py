"""The durable queue of messages to learn from, and the claims that share it among workers.

A claim only saves work. What keeps a message from being learned twice is `finish`, in the transaction
that stores its facts. Claims and retries run on real time, not on the `clock` setting.
"""

import time
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import BigInteger, Connection, bindparam, func, or_, select

from .schema import pending, users
from .sessions import END, SessionRow

_MAX_RETRY_SECONDS = 900


class Job(NamedTuple):
    user_key: str
    seq: int
    session: int
    llm_until: float | None
    screened: bool = False
    attempts: int = 0
    retry_at: float = 0.0
    error: str | None = None


_OF_USER = pending.c.user_key == bindparam("key")
_AMONG = _OF_USER & pending.c.seq.in_(bindparam("seqs", expanding=True))
_ADD = pending.insert()
_DUE = (
    select(pending)
    .where(_OF_USER, pending.c.retry_at <= bindparam("due_by"))
    .order_by(pending.c.seq)
    .limit(bindparam("most", type_=BigInteger))
)
_REFRESH = select(pending).where(_AMONG).order_by(pending.c.seq)
_FINISH = pending.delete().where(_AMONG)
_OWNER = users.update().where(users.c.user_key == bindparam("key"))
_CLAIM = _OWNER.where(or_(users.c.claim.is_(None), users.c.claim_until < bindparam("now")))
_HELD = _OWNER.where(users.c.claim == bindparam("token"))


def _among(jobs: Sequence[Job]) -> dict[str, object]:
    return {"key": jobs[0].user_key, "seqs": [job.seq for job in jobs]}


def add(connection: Connection, session: SessionRow, seqs: Sequence[int], llm_until: float | None) -> None:
    if seqs:
        connection.execute(_ADD, [Job(session.user_key, seq, session.session, llm_until)._asdict() for seq in seqs])


def due(connection: Connection, user_key: str, *, due_by: float, most: int | None = None) -> list[Job]:
    values = {"key": user_key, "due_by": due_by, "most": END if most is None else most}
    return [Job(*row) for row in connection.execute(_DUE, values)]


def refresh(connection: Connection, jobs: Sequence[Job]) -> list[Job]:
    """Those that are still queued, as they are now."""
    return [Job(*row) for row in connection.execute(_REFRESH, _among(jobs))]


def users_waiting(connection: Connection, due_by: float) -> list[str]:
    return list(connection.scalars(select(pending.c.user_key).where(pending.c.retry_at <= due_by).distinct()))


def count(connection: Connection) -> tuple[int, int]:
    """How many messages are queued, and how many of those are meant for an LLM."""
    queued, for_llm = connection.execute(select(func.count(), func.count(pending.c.llm_until))).one()
    return queued, for_llm


def failures(connection: Connection) -> dict[str, int]:
    """How many queued messages last failed for each cause."""
    query = select(pending.c.error, func.count()).where(pending.c.error.is_not(None)).group_by(pending.c.error)
    return dict(connection.execute(query).all())


def claim(connection: Connection, user_key: str, token: str, seconds: float) -> bool:
    now = time.time()
    values = {"key": user_key, "now": now, "claim": token, "claim_until": now + seconds}
    return connection.execute(_CLAIM, values).rowcount == 1


def renew(connection: Connection, user_key: str, token: str, seconds: float) -> None:
    connection.execute(_HELD, {"key": user_key, "token": token, "claim_until": time.time() + seconds})


def release(connection: Connection, user_key: str, token: str) -> None:
    connection.execute(_HELD, {"key": user_key, "token": token, "claim": None, "claim_until": None})


def finish(connection: Connection, jobs: Sequence[Job]) -> bool:
    """False if some were finished or withdrawn already, in which case the caller must roll back."""
    return connection.execute(_FINISH, _among(jobs)).rowcount == len(jobs)


def mark_screened(connection: Connection, jobs: Sequence[Job]) -> bool:
    """False on the same terms as `finish`."""
    query = pending.update().where(_AMONG, ~pending.c.screened).values(screened=True)
    return connection.execute(query, _among(jobs)).rowcount == len(jobs)


def fail(connection: Connection, jobs: Sequence[Job], cause: str) -> None:
    delay = min(2 ** min(jobs[0].attempts, 20), _MAX_RETRY_SECONDS)
    values = {"attempts": pending.c.attempts + 1, "retry_at": time.time() + delay, "error": cause}
    connection.execute(pending.update().where(_AMONG).values(values), _among(jobs))

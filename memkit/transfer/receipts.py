"""Hashes of what each user has had imported.

They outlive transcripts and facts, so that importing a file again brings back nothing that was swept or forgotten.
"""

import hashlib
import json
from collections.abc import Iterable

from sqlalchemy import Connection, select

from ..storage import info, schema


def mark(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def load(connection: Connection, user_key: str, scope: str) -> set[str]:
    return set(info.get(connection, _prefix(user_key) + scope) or ())


def add(connection: Connection, user_key: str, scope: str, marks: Iterable[str]) -> None:
    """The user must be locked."""
    known = load(connection, user_key, scope)
    if new := set(marks) - known:
        info.put(connection, _prefix(user_key) + scope, sorted(known | new))


def scopes(connection: Connection) -> dict[str, list[str]]:
    """The scopes in which each user key has receipts."""
    found: dict[str, list[str]] = {}
    for name in sorted(connection.scalars(select(schema.info.c.name).where(schema.info.c.name.startswith("import:")))):
        _, user_key, scope = name.split(":")
        found.setdefault(user_key, []).append(scope)
    return found


def erase(connection: Connection, user_key: str) -> None:
    connection.execute(schema.info.delete().where(schema.info.c.name.startswith(_prefix(user_key))))


def _prefix(user_key: str) -> str:
    return f"import:{user_key}:"

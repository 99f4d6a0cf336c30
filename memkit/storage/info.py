"""Named JSON values that belong to the whole store."""

import json
from collections import Counter
from typing import Any

from sqlalchemy import Connection, Table, bindparam, select
from sqlalchemy.dialects import postgresql, sqlite

from .schema import info

_GET = select(info.c.value).where(info.c.name == bindparam("name"))


def insert_new(connection: Connection, table: Table, row: dict[str, Any]) -> None:
    """Insert a row unless its key is taken."""
    dialect = sqlite if connection.dialect.name == "sqlite" else postgresql
    connection.execute(dialect.insert(table).on_conflict_do_nothing(), row)


def get(connection: Connection, name: str) -> Any:
    return json.loads(connection.scalar(_GET, {"name": name}) or "null")


def lock(connection: Connection, name: str) -> Any:
    """Read a value, and keep other writers from it until this transaction ends."""
    insert_new(connection, info, {"name": name, "value": "null"})
    return json.loads(connection.execute(_GET.with_for_update(), {"name": name}).scalar_one())


def put(connection: Connection, name: str, value: object) -> None:
    insert_new(connection, info, {"name": name, "value": "null"})
    connection.execute(info.update().where(info.c.name == name), {"value": json.dumps(value)})


def add(connection: Connection, name: str, amounts: dict[str, int]) -> None:
    """Add to a group of running totals."""
    totals = Counter[str](lock(connection, name) or {})
    totals.update(amounts)
    put(connection, name, totals)

"""Looks for damage that ordinary queries would meet only by chance."""

from .errors import StorageError
from .storage.database import Database


def verify(database: Database) -> None:
    with database.read() as connection:
        # PostgreSQL has no such check without an extension, so there it is enough that it answers.
        if database.path and connection.exec_driver_sql("PRAGMA quick_check(1)").scalar_one() != "ok":
            raise StorageError(f"{database.name} is damaged; restore it from a backup or an export")

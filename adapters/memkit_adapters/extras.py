"""Turns a missing SDK into an error that says how to get it."""

from collections.abc import Iterator
from contextlib import contextmanager

from memkit import MissingExtra


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(f'this adapter needs {error.name}: run pip install ".[{extra}]" in a clone') from error

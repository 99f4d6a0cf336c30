"""Paths and open files, as text going in and out."""

import codecs
import io
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from ..errors import InvalidInput, StorageError

File = str | os.PathLike[str] | IO[str] | IO[bytes]

_CHUNK = 1 << 16


def read_chunks(source: File) -> Iterator[str]:
    """A file's text, a piece at a time. Bytes are decoded as `json.loads` decodes them."""
    try:
        with ExitStack() as stack:
            file: IO[Any] = (
                stack.enter_context(Path(source).expanduser().open("rb"))
                if isinstance(source, str | os.PathLike)
                else source
            )
            first = file.read(_CHUNK)
            if isinstance(first, str):
                yield from _chunks(first.removeprefix("\ufeff"), file)
            else:
                yield from codecs.iterdecode(_chunks(first, file), json.detect_encoding(first))
    except UnicodeError:
        raise InvalidInput("the file is not UTF-8 text; unpack it if it is an archive, or save it as UTF-8") from None
    except OSError as error:
        raise InvalidInput(f"cannot read the file: {error}") from None


def _chunks(chunk: Any, file: IO[Any]) -> Iterator[Any]:
    while chunk:
        yield chunk
        chunk = file.read(_CHUNK)


@contextmanager
def writing(destination: File) -> Iterator[Callable[[str], object]]:
    """Gives a function that writes text."""
    try:
        with ExitStack() as stack:
            file: IO[Any] = (
                stack.enter_context(_replacing(Path(destination).expanduser()))
                if isinstance(destination, str | os.PathLike)
                else destination
            )
            takes_text = isinstance(file, io.TextIOBase) or hasattr(file, "encoding")
            yield file.write if takes_text else lambda text: file.write(text.encode())
            file.flush()
    except OSError as error:
        raise StorageError(f"cannot write the export: {error.strerror or error}") from None


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """The file appears whole or not at all, readable by its owner only."""
    if path.exists() and not path.is_file():  # a pipe or a device
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".memkit-") as folder:
        draft = Path(folder, path.name)
        draft.touch(0o600)
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)

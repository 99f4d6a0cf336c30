"""Reads JSON or JSON Lines one record at a time, with line numbers, which no JSON library gives."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from pydantic import ValidationError

from ..errors import InvalidInput

_DECODER = json.JSONDecoder()
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_LONGEST_TOKEN = 16  # an error this close to the end of what was read may only mean that more follows


class Item(NamedTuple):
    """A top-level value, or an element of a top-level array."""

    value: Any
    line: int
    array: int = 0  # which top-level array holds it, from 1
    position: int = 0

    @property
    def place(self) -> str:
        return f"line {self.line}, item {self.position}" if self.array else f"line {self.line}"


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Say where in the file an invalid record is."""
    try:
        yield
    except ValidationError as error:
        raise InvalidInput(f"{place}: {InvalidInput.from_validation('the record', error)}") from None
    except InvalidInput as error:
        raise InvalidInput(f"{place}: {error}") from None


def read_items(chunks: Iterator[str]) -> Iterator[Item]:
    scanner, arrays = _Scanner(chunks), 0
    while scanner.peek():
        if not scanner.take("["):
            yield Item(*scanner.value())
            continue
        arrays, position = arrays + 1, 0
        while not scanner.take("]"):
            if position and not scanner.take(","):
                problem = "expecting ',' or ']'" if scanner.peek() else "the file ends inside a list"
                raise InvalidInput(f"line {scanner.line}: not valid JSON: {problem}")
            position += 1
            yield Item(*scanner.value(), arrays, position)


class _Scanner:
    def __init__(self, chunks: Iterator[str]) -> None:
        self.line = 1
        self._chunks = chunks
        self._text = ""
        self._at = 0

    def peek(self) -> str:
        """The next character after any space, or nothing at the end."""
        while True:
            if space := _SPACE.match(self._text, self._at):
                self._advance(space.end())
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def take(self, character: str) -> bool:
        if found := self.peek() == character:
            self._at += 1
        return found

    def value(self) -> tuple[Any, int]:
        """The next value, and the line that it starts on."""
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                open_string, left = error.msg.startswith("Unterminated"), len(self._text) - error.pos
                line = self.line + self._text.count("\n", self._at, error.pos)
                if (open_string or left < _LONGEST_TOKEN) and self._read_more():
                    continue
                problem = error.msg.removesuffix(" at").removesuffix(" starting").lower()
                start = "" if line == self.line else f", in the record that starts on line {self.line}"
                hint = "; the file may be truncated" if open_string or not left else ""
                raise InvalidInput(f"line {line}: not valid JSON: {problem}{start}{hint}") from None
            except (RecursionError, ValueError):
                raise InvalidInput(f"line {self.line}: the JSON is nested too deeply, or has a huge number") from None
            line = self.line
            self._advance(end)
            return value, line

    def _advance(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        """Doubles what is unread, so that a long record is parsed only a few times."""
        pieces, wanted = [], len(self._text) - self._at
        while wanted >= 0 and (chunk := next(self._chunks, "")):
            pieces.append(chunk)
            wanted -= len(chunk)
        if pieces:
            self._text, self._at = "".join([self._text[self._at :], *pieces]), 0
        return bool(pieces)

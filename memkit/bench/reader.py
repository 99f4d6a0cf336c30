"""Reads conversations and questions from JSON Lines."""

import json
from collections import defaultdict
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, ValidationError, field_validator

from ..errors import InvalidInput
from ..messages import parse_messages, text_of
from ..settings import aware
from .cases import Case, Question, Session
from .words import key_words

BUILT_IN = Path(__file__).with_name("suite.jsonl")  # model-written and model-labelled

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class _Line(BaseModel):
    # A misspelt field would otherwise change the figures unnoticed.
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, hide_input_in_errors=True)

    user: _Text


class _SessionLine(_Line):
    at: Annotated[datetime, AfterValidator(aware)]
    messages: list[dict[str, Any]] = Field(min_length=1)

    @field_validator("at", mode="before")
    @classmethod
    def _is_iso_8601(cls, at: object) -> datetime:
        try:
            return datetime.fromisoformat(str(at))
        except ValueError:
            raise ValueError("write the time in ISO 8601, such as 2026-03-01T09:30:00Z") from None


class _QuestionLine(_Line):
    question: _Text
    evidence: list[str]
    answer: str | None = None
    outdated: list[str] | None = None
    kind: str | None = None


def read_cases(path: Path = BUILT_IN) -> list[Case]:
    """One case for each user that has questions. Lines may come in any order."""
    sessions: dict[str, list[Session]] = defaultdict(list)
    said: dict[str, dict[str, str]] = defaultdict(dict)
    asked: list[tuple[int, _QuestionLine]] = []
    questions: dict[str, list[Question]] = defaultdict(list)
    lines = _lines(path)
    try:
        for number, text in lines:
            line = _parse(text)
            if isinstance(line, _QuestionLine):
                asked.append((number, line))
            else:
                sessions[line.user].append(_session(line, number, said[line.user]))
        for number, line in asked:  # noqa: B007 - the error below names it
            questions[line.user].append(_question(line, said[line.user]))
    except InvalidInput as error:
        raise InvalidInput(f"{path}, line {number}: {error}") from None
    if not questions:
        raise InvalidInput(f"{path} has no questions")
    ordered = {user: sorted(sessions[user], key=lambda session: session.at) for user in questions}
    return [Case(ordered[user], questions[user], ordered[user][-1].at + timedelta(days=1)) for user in questions]


def _lines(path: Path) -> list[tuple[int, str]]:
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InvalidInput(f"{path} is not UTF-8 text; save it as UTF-8") from None
    return [(number, text) for number, text in enumerate(lines, start=1) if text.strip()]


def _parse(text: str) -> _SessionLine | _QuestionLine:
    try:
        fields = json.loads(text)
    except json.JSONDecodeError as error:
        raise InvalidInput(f"each line must be one whole JSON object: {error.msg} (column {error.colno})") from None
    except (ValueError, RecursionError):
        raise InvalidInput("a number is too long, or the nesting too deep") from None
    if not isinstance(fields, dict) or not {"messages", "question"} & fields.keys():
        raise InvalidInput('expected an object with "messages" (a session) or "question"')
    try:
        return (_QuestionLine if "question" in fields else _SessionLine).model_validate(fields)
    except ValidationError as error:
        raise InvalidInput.from_validation("a field", error) from None


def _session(line: _SessionLine, number: int, said: dict[str, str]) -> Session:
    """Also adds each message's text to `said`, under its id."""
    messages = []
    for place, message in enumerate(parse_messages(line.messages), start=1):
        message_id = message.get("id") or f"line {number}, message {place}"
        if message_id in said:
            raise InvalidInput(f"this user already has a message with the id {message_id!r}")
        said[message_id] = text_of(message)
        messages.append(message | {"id": message_id, "content": said[message_id]})
    return Session(line.at, messages)


def _question(line: _QuestionLine, said: dict[str, str]) -> Question:
    answer, outdated = line.answer or "", line.outdated or []
    if not said:
        raise InvalidInput(f"the user {line.user!r} has no session")
    if unknown := [message_id for message_id in line.evidence + outdated if message_id not in said]:
        raise InvalidInput(f"this user has no message with the id {unknown[0]!r}")
    if empty := [message_id for message_id in line.evidence + outdated if not said[message_id].strip()]:
        raise InvalidInput(f"the message {empty[0]!r} has no text to recall")
    if both := set(line.evidence) & set(outdated):
        raise InvalidInput(f"the message {min(both)!r} cannot be both evidence and outdated")
    return Question(
        line.question,
        {message_id: key_words(said[message_id], line.question, answer) for message_id in line.evidence},
        line.kind or "other",
        answer,
        {message_id: key_words(said[message_id], line.question) for message_id in outdated},
    )

"""The scripted model, and the checks that the stand-ins share."""

import json
from dataclasses import dataclass

CITIES = ("Oslo", "Rome")


class Refused(Exception):
    def __init__(self, reason, status=400):
        super().__init__(reason)
        self.status = status


@dataclass
class Reply:
    number: int
    city: str | None = None
    text: str = ""

    @property
    def arguments(self):
        return json.dumps({"city": self.city})


def decide(said, has_tools, number):
    asked = max(n for n, (role, _) in enumerate(said) if role == "user")
    results = sum(role == "result" for role, _ in said[asked:])
    wants_tool = has_tools and "weather" in said[asked][1].splitlines()[-1] and results < len(CITIES)
    return Reply(number, CITIES[results] if wants_tool else None)


def require(condition, reason):
    if not condition:
        raise Refused(reason)


def only(item, fields):
    require(not (unknown := set(item) - set(fields.split())), f"unknown fields: {sorted(unknown)}")


def text_in(content, kinds):
    """The text of a string or of parts. `kinds` gives the fields that each type of part may have."""
    if isinstance(content, str):
        return content
    for part in content or ():
        require(part.get("type") in kinds, f"unknown part type: {part.get('type')}")
        only(part, f"type {kinds[part['type']]}")
    return "".join(part.get("text", "") for part in content or ())


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]

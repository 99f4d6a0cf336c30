"""Dates in English text: relative ones in what users say, and named ones in what they ask."""

import re
import threading
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import lru_cache

from ..forking import unforked

_WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_AMOUNT = (
    r"(?<![\d.,/-])(?<!half )(?<!ty )(?<!\w-)"
    r"(?:\d{1,3}|an?|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve) (?:day|week|month|year)s?"
)
_RELATIVE = re.compile(
    r"\b(?:(?:the )?day (?:before yesterday|after tomorrow)|yesterday|tomorrow|today|tonight|last night"
    rf"|this (?:morning|afternoon|evening)|(?<!the )(?<!my )(?:last|next) (?:{_WEEKDAY}|weekend|week|month|year)"
    rf"|this {_WEEKDAY}(?= at\b)|{_AMOUNT} (?:ago|from now))\b(?!['’]s| \(\d)",
    re.IGNORECASE,
)
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name: n for n, name in enumerate(_MONTHS.split(), start=1)}
_MONTH = "|".join(_MONTH_NUMBERS)
_DAY = r"(\d{1,2})(?:st|nd|rd|th)?"
_NAMED = re.compile(
    rf"\b(?:{_DAY} (?:of )?)?({_MONTH})\b(?: {_DAY}\b)?(?:,? ?((?:19|20)\d\d)\b)?"
    r"|\b((?:19|20)\d\d)(?:-(\d\d)(?:-(\d\d))?)?\b",
    re.IGNORECASE,
)
_parser_lock = threading.Lock()  # dateparser keeps its settings in shared state


@dataclass(frozen=True)
class Period:
    """A named day, month or year. Any part may be unstated."""

    year: int | None
    month: int | None
    day: int | None


def resolve_dates(text: str, said_at: datetime) -> str:
    """Follow each relative date with its ISO form, as precise as the phrase is: "last month (2026-02)"."""

    def annotate(match: re.Match[str]) -> str:
        resolved = _resolve(match[0].lower(), said_at.date())
        return f"{match[0]} ({resolved})" if resolved else match[0]

    return _RELATIVE.sub(annotate, text)


def periods(text: str, today: date | None = None) -> list[Period]:
    """The dates that a text names. Given today's date, relative ones count too."""
    if today:
        text += "".join(f" {_resolve(phrase.lower(), today)}" for phrase in _RELATIVE.findall(text))
    found = []
    for day_first, name, day_last, year, iso_year, iso_month, iso_day in _NAMED.findall(text):
        day, year = day_first or day_last or iso_day, year or iso_year
        if name == "may" and not (day or year):
            continue
        month = _MONTH_NUMBERS.get(name.lower()) or int(iso_month or 0)
        found.append(Period(int(year) if year else None, month or None, int(day) if day else None))
    return found


@lru_cache(maxsize=4096)
def _resolve(phrase: str, today: date) -> str:
    with unforked, _parser_lock:
        import dateparser

        moment = dateparser.parse(
            phrase.replace("weekend", "saturday"),
            languages=["en"],
            settings={"RELATIVE_BASE": datetime.combine(today, time(12))},
        )
    if moment is None:
        return ""
    day = moment.date().isoformat()
    if "year" in phrase:
        return day[:4]
    if "month" in phrase:
        return day[:7]
    return f"about {day}" if phrase.endswith(" week") else day

from datetime import date, datetime

import pytest

from memkit.text.dates import Period, periods, resolve_dates

THURSDAY = datetime.fromisoformat("2026-01-01T23:30-08:00")


@pytest.mark.parametrize(
    ("phrase", "resolved"),
    [
        ("yesterday", "2025-12-31"),
        ("the day after tomorrow", "2026-01-03"),
        ("last night", "2025-12-31"),
        ("last Monday", "2025-12-29"),
        ("last weekend", "2025-12-27"),
        ("three days ago", "2025-12-29"),
        ("last week", "about 2025-12-25"),
        ("next month", "2026-02"),
        ("2 years ago", "2024"),
    ],
)
def test_a_relative_date_is_resolved_as_precisely_as_it_was_said(phrase, resolved):
    assert resolve_dates(f"It was {phrase}.", THURSDAY) == f"It was {phrase} ({resolved})."


@pytest.mark.parametrize(
    "text",
    ["the last Friday of the month", "a few days ago", "half a year ago", "1.5 years ago", "twenty two years ago"],
)
def test_a_phrase_with_no_single_date_is_left_alone(text):
    assert resolve_dates(text, THURSDAY) == text


def test_named_dates_are_found_in_any_order():
    assert periods("on 3rd May, 2023 or June 4 or in 2021, if I may") == [
        Period(2023, 5, 3),
        Period(None, 6, 4),
        Period(2021, None, None),
    ]
    assert periods("what did I do yesterday?", date(2026, 3, 10)) == [Period(2026, 3, 9)]

from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from memkit.facts.extraction.clauses import clauses
from memkit.text.dates import periods, resolve_dates
from memkit.text.keywords import keywords
from memkit.text.secrets import redact
from memkit.text.sentences import MAX_SENTENCE_CHARS, sentences

FRAGMENTS = [
    "I ",
    "my ",
    "password ",
    " is ",
    "last ",
    "week",
    "ago",
    "999 ",
    "years ",
    ". ",
    "? ",
    "\n",
    ", and ",
    '"',
    "。",
]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=8), max_size=40).map("".join)


@given(texts)
def test_splitting_into_sentences_loses_only_spaces(text):
    assert "".join("".join(sentences(text)).split()) == "".join(text.split())


@given(texts)
def test_resolving_dates_only_adds_and_never_twice(text):
    now = datetime(2026, 3, 10, tzinfo=UTC)
    resolved = resolve_dates(text, now)
    remaining = iter(resolved)
    assert all(char in remaining for char in text)
    assert resolve_dates(resolved, now) == resolved
    assert all(period.year or period.month for period in periods(text, now.date()))


@given(texts, texts)
def test_a_password_is_removed_whatever_surrounds_it(before, after):
    redacted = redact(f"{before}\n\nMy password is Quartz-7731 \n{after}")
    assert "7731" not in redacted
    assert not any("7731" in clause.text for clause in clauses(redacted))


def test_abbreviations_and_decimals_do_not_end_a_sentence():
    text = "Dr. Rao saw J. Smith at 4.30 p.m. today. It went well!我很好。谢谢"
    assert sentences(text) == ["Dr. Rao saw J. Smith at 4.30 p.m. today.", "It went well!我很好。", "谢谢"]


def test_an_endless_line_is_cut():
    assert max(map(len, sentences("x" * 50_000))) == MAX_SENTENCE_CHARS


def test_keywords_ignore_inflection_and_work_without_spaces():
    assert keywords("My sister's dogs") == keywords("sister dog")
    assert set(keywords("寿司")) < set(keywords("私は寿司が好きです"))

from datetime import UTC, datetime

from bm25s.stopwords import STOPWORDS_EN_PLUS

from memkit.bench.cases import Case, Question, Session
from memkit.bench.scoring import estimate, is_stale, recall, score
from memkit.bench.systems import Injected, Item, Transcript
from memkit.bench.words import STOP_WORDS, key_words

OLD, NEW = "I live in Leeds.", "I live in Bristol now."
WHERE = Question(
    "Where do I live?",
    {"new": key_words(NEW, "Where do I live?", "Bristol")},
    "changed",
    outdated={"old": key_words(OLD, "Where do I live?")},
)


def block(*items):
    return Injected("\n".join(item.text for item in items), list(items))


def test_the_stop_words_are_nltks():
    assert {word for word in STOPWORDS_EN_PLUS if "'" not in word} == STOP_WORDS


def test_key_words_come_from_the_answer_then_the_question_then_the_message():
    message = "My red kayak sank near Oban pier last Tuesday morning."
    assert key_words(message, "Where did my kayak sink?", "At Oban pier") == ({"oban", "pier"}, 1)
    assert key_words(message, "Where did my kayak sink?", "Scotland") == ({"kayak"}, 0.5)
    assert key_words(message, "Any boats?", "No").needed == 3


def test_evidence_must_be_cited_shown_and_within_the_budget():
    assert recall(WHERE, block(Item(NEW, ["new"])), len, len(NEW)) == 1
    assert recall(WHERE, block(Item(NEW, ["new"])), len, len(NEW) - 1) == 0
    assert recall(WHERE, block(Item(NEW, ["other"])), len, None) == 0
    assert recall(WHERE, block(Item("I live somewhere.", ["new"])), len, None) == 0
    assert recall(WHERE, Injected("", [Item(NEW, ["new"])]), len, None) == 0


def test_a_fact_marked_as_replaced_is_not_stale():
    assert is_stale(WHERE, block(Item(OLD, ["old"]), Item(NEW, ["new"])))
    assert not is_stale(WHERE, block(Item(OLD, ["old"], current=False), Item(NEW, ["new"])))


def test_the_interval_matches_the_binomial_one_and_repeats():
    figure = estimate([0, 1] * 200)
    assert (figure["mean"], figure["n"]) == (0.5, 400)
    assert abs(figure["low"] - 0.451) < 0.01
    assert abs(figure["high"] - 0.549) < 0.01
    assert estimate([0, 1] * 200) == figure
    assert estimate([]) is None


def test_the_baselines_trade_recall_against_silence_and_staleness():
    at = datetime(2026, 1, 1, tzinfo=UTC)
    reply = {"role": "assistant", "id": "a", "content": "Nice."}
    sessions = [
        Session(at, [{"role": "user", "id": "old", "content": OLD}]),
        Session(at, [{"role": "user", "id": "new", "content": NEW}, reply]),
    ]
    case = Case(sessions, [WHERE, Question("What is 2 + 2?")], at)

    def figures(turns):
        result = score(Transcript(turns), [case], len, None)
        return [result[name]["mean"] for name in ("recall", "silence", "stale")] + [result["tokens"]]

    assert figures(0) == [0, 1, 0, 0]
    assert figures(1) == [1, 0, 0, len(f"{NEW}\nNice.")]
    assert figures(2) == figures(3) == figures(None) == [1, 0, 1, len(f"{OLD}\n{NEW}\nNice.")]

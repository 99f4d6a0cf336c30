import pytest

from benchmarks.sources import read
from benchmarks.suites import locomo, longmemeval, preferences
from memkit import NotFound


def test_locomo_keeps_speakers_and_captions_and_drops_unanswerable_questions(originals):
    case = next(locomo(originals))
    [(at, messages)] = case.sessions
    assert at.isoformat() == "2023-05-08T13:56:00+00:00"
    assert (messages[1]["name"], messages[1]["content"]) == ("Bo", "I work as a welder. I shared a photo of a bridge.")
    assert [question.evidence for question in case.questions] == [{"D1:1": ({"mango"}, 0.5)}] + [{}] * 60


def test_longmemeval_wants_the_latest_statement_and_hides_the_labels(originals):
    [case] = longmemeval(originals)
    [question] = case.questions
    assert case.said() == ["I live in Tromsø.", "What is a fjord?", "I live in Bergen."]
    assert list(question.evidence) == [case.sessions[2].messages[0]["id"]]
    assert list(question.outdated) == [case.sessions[0].messages[0]["id"]]
    assert question.sessions == {0, 2}
    assert "answer" not in str(case.sessions)


def test_each_user_states_ten_preferences_and_none_is_used_twice(originals):
    cases = list(preferences(originals))
    assert {(len(case.sessions), len(case.questions)) for case in cases} == {(15, 30)}
    assert len({question.answer for case in cases for question in case.questions if question.evidence}) == 600


def test_impersonal_requests_leave_out_those_that_could_need_memory(originals):
    assert {text for text in read(originals, "impersonal") if "won" not in text} == {"Solve 2x = 6.", "flip a coin"}


def test_packed_files_give_the_same_cases(originals, pack):
    packed = pack(**{name: read(originals, name) for name in ("locomo", "impersonal")})
    assert list(locomo(packed)) == list(locomo(originals))


def test_a_missing_data_set_is_named(tmp_path):
    with pytest.raises(NotFound, match=r"locomo10\.json"):
        next(locomo(tmp_path))

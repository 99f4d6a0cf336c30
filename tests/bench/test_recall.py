import json
from functools import partial

import pytest

from benchmarks import languages, plots, recall, report, running
from benchmarks.answers import Examiner
from benchmarks.sources import read
from benchmarks.suites import locomo, longmemeval
from memkit import LLMError
from memkit.bench.systems import Injected
from tests.support.language_models import RateLimited, ScriptedLLM, endpoint


def answer_then_judge(data):
    if "candidate" in data:
        return {"correct": data["reference"] in data["candidate"]}
    return {"answer": data["memory"]}


def examiner_at(settings):
    return Examiner(settings["llm"], settings["llm_model"], settings["llm_api_key"])


def test_recall_at_k_counts_turns_and_distinct_sessions(originals):
    [case] = longmemeval(originals)
    [question] = case.questions
    old, filler, new = (session.messages[0]["id"] for session in case.sessions)
    assert recall.turn_recall(question, [filler, new], 1) == 0
    assert recall.turn_recall(question, [filler, new], 2) == 1
    assert recall.has_all_sessions(case, question, [new, new, old, filler], 2)
    assert not recall.has_all_sessions(case, question, [new, filler, old], 2)


def test_one_pass_gives_budgets_ranks_and_answers(originals):
    with endpoint(ScriptedLLM(answer_then_judge)) as settings:
        result = recall.measure("memkit", list(locomo(originals)), examine=partial(examiner_at, settings))
    for name in ("recall", "recall_in_125", "recall_in_2000", "turn_recall_at_10", "answers"):
        assert (result[name]["mean"], result[name]["n"]) == (1, 2)
    assert result["silence"]["n"] == 120


def test_an_answer_without_the_memory_is_wrong_and_a_failed_call_is_no_answer(originals):
    [case] = longmemeval(originals)
    llm = ScriptedLLM(answer_then_judge, answer_then_judge, RateLimited())
    with endpoint(llm) as settings:
        assert not examiner_at(settings).is_answered(case, case.questions[0], Injected("", []))
        with pytest.raises(LLMError, match="429"):
            examiner_at(settings).is_answered(case, case.questions[0], Injected("", []))
    assert "Bergen" not in str(llm.requests[0])


def test_a_run_is_saved_without_local_paths_then_tabled_and_plotted(originals, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["", "longmemeval", "bm25", f"--data={originals}", "--results", str(tmp_path)])
    with pytest.raises(SystemExit, match="0"):
        running.run_script(recall.main)
    saved = running.load(tmp_path)
    assert str(tmp_path) not in json.dumps(saved)
    assert "| BM25 | 1.00 (1.00-1.00) | 1.00 (1.00-1.00) |" in report.markdown(saved)
    [line] = plots.recall_by_budget(tmp_path).axes[0].lines
    assert line.get_xydata().tolist() == [[budget, 1] for budget in (125, 250, 500, 1000, 2000)]


def test_persona_sentences_are_kept_and_found_by_their_restatement(originals):
    [row] = languages.measure(read(originals, "xpersona"), "default", personas=1)
    assert (row["Language"], row["Kept as facts"]["mean"], row["Found in top 3"]["mean"]) == ("fr", 1, 1)
    assert row["Silence"]["n"] == row["Junk"]["n"] == 8
    assert languages.restatement("我有两份工作。", ["你好", "我很累，我有两份工作"]) == "我很累，我有两份工作"
    assert languages.restatement("我有两份工作。", ["你好"]) is None

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from memkit import LLMError
from tests.support.chats import WHO, assistant, sent, small_talk, summary_of, user
from tests.support.language_models import Pause, ScriptedLLM

OPENING = [user("Never email my landlord. My case is QX-5512."), assistant("Understood.")]
PROSE = {"summary": "They worked through some squares."}


def cut(memory, opening=(), start=0):
    """Add enough turns for a summary, and build the prompt that makes it."""
    memory.append([*opening, *small_talk(45, start)], **WHO, learn=False)
    return memory.build_prompt("Next?", **WHO)


def summary(memory):
    memory.flush()
    return summary_of(memory.build_prompt("Next?", **WHO))


def test_prose_runs_on_from_cut_to_cut_and_cannot_displace_the_chief_notes(open_with):
    llm = ScriptedLLM({"summary": "They worked through some squares. " * 200})
    memory = open_with(llm)
    for n in range(5):
        cut(memory, () if n else OPENING, start=45 * n)
        text = summary(memory)
    assert all(part in text for part in (PROSE["summary"], "Never email my landlord.", "QX-5512"))
    assert len(llm.requests) == 5
    assert PROSE["summary"] in llm.requests[-1][1]["content"]
    assert "QX-5512" not in llm.requests[-1][1]["content"]


@pytest.mark.parametrize("failure", [TimeoutError("timed out"), "", {"summary": " "}])
def test_a_failure_leaves_the_transcript_and_the_summary_and_is_not_retried_for_ever(open_memory, failure):
    llm = ScriptedLLM(PROSE, failure)
    memory = open_memory(llm=llm)
    cut(memory, OPENING)
    memory.flush()
    before = cut(memory, start=45)
    for _ in range(8):
        with suppress(LLMError):
            memory.flush()
        prompt = memory.build_prompt("Next?", **WHO)
    assert prompt.messages == before.messages
    assert PROSE["summary"] in summary_of(prompt)
    assert "the LLM has not summarized" in prompt.explain()
    assert (len(memory.history(**WHO)), memory.status().llm_usage["failed_calls"]) == (182, 3)

    llm.answers = [{"summary": "Recovered."}]
    cut(memory, start=90)
    assert "Recovered." in summary(memory)
    assert "What is 50 squared?" in llm.requests[-1][1]["content"]


def test_several_processes_write_a_summary_once(open_with):
    llm = ScriptedLLM(pause := Pause(PROSE))
    managers = [open_with(llm) for _ in range(3)]
    cut(managers[0])
    with ThreadPoolExecutor(3) as pool, pause.reached():
        summaries = [pool.submit(summary, memory) for memory in managers]
        with pytest.raises(TimeoutError):
            summaries[-1].result(timeout=0.5)
    assert all(PROSE["summary"] in future.result() for future in summaries)
    assert len(llm.requests) == 1


def test_a_message_written_during_a_summary_survives(open_with):
    memory = open_with(ScriptedLLM(pause := Pause(PROSE)))
    cut(memory)
    with pause.reached():
        memory.append("One more thing.", **WHO, learn=False)
    assert PROSE["summary"] in summary(memory)
    assert "One more thing." in sent(memory.build_prompt("Next?", **WHO))


def test_a_session_deleted_during_a_summary_stays_deleted(open_with):
    with open_with(ScriptedLLM(pause := Pause(PROSE))) as memory:
        cut(memory)
        with pause.reached():
            memory.delete_session(**WHO)
            memory.append(small_talk(1), **WHO, learn=False)
    after = open_with(ScriptedLLM(PROSE))
    assert after.build_prompt("Next?", **WHO).messages == [*small_talk(1), user("Next?")]
    assert after.status().sessions == 1


def tell_of_diabetes(data):
    if "messages" in data:
        return {"facts": []}
    return {"summary": "They have a sugar illness." if "diabetes" in str(data) else PROSE["summary"]}


def test_a_forgotten_fact_leaves_the_prose_at_once(open_memory):
    memory = open_memory(llm=ScriptedLLM(tell_of_diabetes))
    cut(memory, [user("I have diabetes."), assistant("Noted.")])
    assert "sugar" in summary(memory)
    memory.append("Forget what I said about my diabetes.", **WHO)
    assert "sugar" not in sent(memory.build_prompt("Next?", **WHO))
    assert PROSE["summary"] in summary(memory)


def test_prose_in_the_making_is_void_once_a_fact_is_forgotten(open_memory):
    memory = open_memory(llm=ScriptedLLM(pause := Pause(tell_of_diabetes)))
    fact = memory.remember("I have diabetes.", user_id="ana")
    cut(memory, [user("I have diabetes."), assistant("Noted.")])
    with pause.reached():
        memory.forget(fact.id, user_id="ana")
    assert PROSE["summary"] in summary(memory)


def test_no_secret_goes_into_prose_or_comes_out_of_it(open_memory):
    llm = ScriptedLLM({"summary": "They logged in. The password is tulip-Tree-77."})
    memory = open_memory(llm=llm)
    cut(memory, [user("My password is tulip-Tree-77."), assistant("Thanks.")])
    text = summary(memory)
    assert "They logged in." in text
    assert "tulip" not in f"{text} {llm.requests}"

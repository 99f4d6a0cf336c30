import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from memkit import ExtractionError
from tests.support.chats import WHO, assistant, user
from tests.support.language_models import Pause, RateLimited, ScriptedLLM, keep_everything, proposal

ALLERGY = "I am allergic to sesame."


def texts(memory, **options):
    return [fact.text for fact in memory.facts(user_id="ana", **options)]


def learn(memory, *messages):
    memory.append(messages, **WHO)
    memory.flush()
    return texts(memory)


def test_a_batch_takes_one_call_and_is_counted(open_with):
    llm = ScriptedLLM(keep_everything)
    memory = open_with(llm)
    said = [ALLERGY, "I play the oboe.", "My sister lives in Graz."]
    assert learn(memory, *(user(text, id=f"id{n}") for n, text in enumerate(said))) == said
    assert [list(fact.sources) for fact in memory.facts(user_id="ana")] == [["id0"], ["id1"], ["id2"]]
    usage = memory.status().llm_usage
    assert (len(llm.requests), usage["calls"], usage["failed_calls"]) == (1, 1, 0)
    assert usage["input_tokens"] > usage["output_tokens"] > 0


def test_a_slow_llm_holds_up_no_request(open_with):
    llm = ScriptedLLM(pause := Pause(keep_everything), keep_everything)
    memory = open_with(llm)
    memory.append(ALLERGY, **WHO)
    with pause.reached():
        for text in ("I play the oboe.", "I live in Porto.", "I teach chemistry.", "I have a cat."):
            memory.record(prompt := memory.build_prompt(text, **WHO), "Noted.")
        assert prompt.degraded
    memory.flush()
    assert (len(texts(memory)), len(llm.requests)) == (5, 2)


@pytest.mark.parametrize(
    ("invented", "reason"),
    [
        (proposal("I keep bees in Ghent."), "its quote is not in the message"),
        (proposal("I keep bees in Ghent.", source="m9"), "it cites no user message"),
        (proposal("I keep bees in Ghent.", "ok, go on"), "the message does not support it"),
        (proposal("I am a nurse.", "go on"), "the message does not support it"),
        (proposal("ok, go on"), "it states nothing"),
        ("I keep bees in Ghent.", "it is malformed"),
    ],
)
def test_an_invented_fact_is_rejected_with_a_reason(open_with, invented, reason):
    memory = open_with(ScriptedLLM({"facts": [invented]}))
    assert learn(memory, assistant("You must be a nurse."), user("ok, go on")) == []
    assert (memory.status().rejected, memory.status().pending) == ({reason: 1}, 0)


@pytest.mark.parametrize(
    ("said", "quote", "invented"),
    [
        ("I live in Lyon.", "I live in Lyon", "I live in Paris."),
        ("I have a dog.", "I have a dog", "I have a cat."),
        ("I have 2 daughters.", "2 daughters", "I keep 2 beehives in Ghent."),
        ("I have 2 daughters.", "daughters", "I have 3 daughters."),
        ("I do not eat fish.", "eat fish", "I eat fish."),
        ("I eat fish.", "I eat fish", "I never eat fish."),
        ("I might move to Oslo.", "move to Oslo", "I moved to Oslo."),
        ("If I lived in Oslo, would I need a car?", "I lived in Oslo", "I live in Oslo."),
        ("Am I diabetic?", "I diabetic", "I am diabetic."),
        ("I used to smoke.", "smoke", "I smoke."),
        ("My neighbour Tor is a pilot.", "a pilot", "I am a pilot."),
        ("Tor is a pilot.", "a pilot", "I am a pilot."),
        ("My sister is visiting. I teach chemistry.", "I teach chemistry", "My sister teaches chemistry."),
        ("She is a pilot.", "a pilot", "I am a pilot."),
        ("I love tea and hate coffee.", "coffee", "I love coffee."),
        ("I teach chemistry.", "I teach chemistry", "My sister teaches chemistry."),
        ("I teach chemistry.", "I teach chemistry", "I teach chemistry and coach rowing."),
        ("I got married yesterday.", "I got married", "I got married on 2019-05-04."),
        ("我住在北京。", "我住在北京", "我住在上海。"),
    ],
)
def test_quoting_real_words_does_not_get_an_invention_stored(open_memory, said, quote, invented):
    llm = ScriptedLLM({"facts": [proposal(invented, quote)]})
    memory = open_memory(llm=llm)
    assert all(text.replace(" (2026-03-09)", "") in said for text in learn(memory, said))
    assert (len(llm.requests), memory.status().pending) == (1, 0)


@pytest.mark.parametrize(
    ("asked", "said", "fact"),
    [
        ("Hello.", "btw, sesame allergy here, so what can I cook", "I am allergic to sesame."),
        ("Hello.", "I'm vegan, so what can I cook tonight?", "I am vegan."),
        ("Hello.", "we've got two cats, Miso and Udon", "The user has 2 cats named Miso and Udon."),
        ("Hello.", "Honestly I don't drink coffee at all.", "I do not drink coffee."),
        ("Hello.", "I don't drink coffee, but I love green tea.", "I love green tea."),
        ("Hello.", "My sister Ana is visiting. She teaches in Graz.", "My sister Ana teaches in Graz."),
        ("Hello.", "I adopted a cat yesterday.", "I adopted a cat on 2026-03-09."),
        ("Where do you live?", "Lyon", "I live in Lyon."),
        ("Hello.", "其实我住在北京。", "我住在北京。"),
    ],
)
def test_a_faithful_paraphrase_is_stored(open_memory, asked, said, fact):
    memory = open_memory(llm=ScriptedLLM({"facts": [proposal(fact, said.rpartition(". ")[2])]}))
    assert learn(memory, assistant(asked), user(said)) == [fact]


@pytest.mark.parametrize(
    ("said", "fact"),
    [
        ("I'm a nurse.", "The user works as a nurse."),
        ("I don't eat meat.", "I am a vegetarian."),
        ("I just moved to Graz.", "I live in Graz."),
    ],
)
def test_a_paraphrase_in_other_words_is_stored_in_the_users_own(open_memory, said, fact):
    memory = open_memory(llm=ScriptedLLM({"facts": [proposal(fact, said)]}), llm_rules="Keep it all.")
    assert learn(memory, said) == [said]
    assert memory.status().rejected == {}


@pytest.mark.parametrize("fact", ["I eat meat.", "I do not eat meat."])
def test_a_yes_or_no_is_kept_with_its_question(open_memory, fact):
    memory = open_memory(llm=ScriptedLLM({"facts": [proposal(fact, "No")]}))
    assert learn(memory, assistant("Do you eat meat?"), user("No")) == ["(Asked: Do you eat meat?) No"]


def test_a_botched_answer_is_never_taken_for_no_facts(open_memory):
    llm = ScriptedLLM({"facts": [proposal("I keep bees in Ghent.")]})
    with open_memory(llm=llm) as memory:
        assert learn(memory, ALLERGY) == [ALLERGY]
    ruled = open_memory(llm=llm, llm_rules="Keep hobbies only.")
    with pytest.raises(ExtractionError, match="its quote is not in the message"):
        learn(ruled, "I play the oboe.")


def test_the_applications_rules_reach_the_llm_and_its_verdict_stands(open_with):
    llm = ScriptedLLM({"facts": []})
    assert learn(open_with(llm, llm_rules="Keep nothing about health."), ALLERGY) == []
    [[instructions, data]] = llm.requests
    assert instructions["content"].endswith("Keep nothing about health.")
    assert ALLERGY in data["content"]
    assert ALLERGY not in instructions["content"]


@pytest.mark.parametrize(
    ("pinned", "label", "said", "refusal"),
    [
        (False, "f1", "I teach physics now.", None),
        (False, "f7", "I also coach rowing.", "it replaces an unknown fact"),
        (False, "f1", "My cat is called Miso.", "it replaces an unrelated fact"),
        (True, "f1", "I teach physics now.", "it replaces a pinned fact"),
    ],
)
def test_the_llm_replaces_only_what_it_may(open_with, pinned, label, said, refusal):
    memory = open_with(ScriptedLLM({"facts": [proposal(said, replaces=[label])]}))
    old = memory.remember("I teach chemistry.", user_id="ana", pinned=pinned)
    assert learn(memory, said) == [old.text] * bool(refusal) + [said]
    assert texts(memory, include_replaced=True) == [old.text, said]
    assert memory.status().rejected == ({refusal: 1} if refusal else {})


def test_among_many_facts_the_llm_is_shown_the_related_ones(open_memory):
    llm = ScriptedLLM({"facts": []})
    memory = open_memory(llm=llm)
    for text in [*(f"I own {n} stamps." for n in range(35)), "I live in Porto."]:
        memory.remember(text, user_id="ana")
    learn(memory, "I live in Graz now.")
    known = json.loads(llm.requests[0][1]["content"])["known"]
    assert (len(known), known[0]["text"]) == (30, "I live in Porto.")


def test_only_an_instruction_is_pinned(open_memory):
    said = ["Always answer in metric units.", "My sister lives in Graz."]
    memory = open_memory(llm=ScriptedLLM({"facts": [proposal(text, standing=True) for text in said]}))
    assert learn(memory, " ".join(said)) == said
    prompt = memory.build_prompt("What is the capital of Peru?", user_id="ana", session_id="later")
    assert [fact.text for fact in prompt.facts] == said[:1]


def test_failures_are_retried_until_the_fact_is_stored_once(open_with):
    valid = json.dumps({"facts": [proposal(ALLERGY)]})
    memory = open_with(ScriptedLLM(RateLimited(), valid[:-8], f"Here {{you}} go: {valid} {{done}}"))
    assert learn(memory, ALLERGY) == [ALLERGY]
    assert (memory.status().llm_usage["calls"], memory.status().llm_usage["failed_calls"]) == (3, 2)


def test_a_failure_is_visible_and_survives_a_restart(open_with):
    with open_with(down := ScriptedLLM(RateLimited())) as memory:
        with pytest.raises(ExtractionError, match="the LLM call failed"):
            learn(memory, ALLERGY)
        assert texts(memory) == []
        assert sum(memory.status().failures.values()) == 1
        assert "the LLM call failed" in memory.build_prompt("hi", **WHO).explain()
    assert len(down.requests) <= 6
    assert learn(open_with(ScriptedLLM(keep_everything))) == [ALLERGY]


def test_the_local_extractor_takes_over_after_the_grace_period(open_with, clock):
    memory = open_with(ScriptedLLM(RateLimited()), session_ttl="10m")
    memory.append(ALLERGY, **WHO)
    clock.advance(minutes=11)
    assert (memory.sweep().held, texts(memory)) == (1, [])
    clock.advance(hours=1)
    assert (memory.sweep().sessions, texts(memory)) == (1, [ALLERGY])


def test_plain_processes_leave_llm_work_alone_until_the_grace_period_ends(open_memory, clock):
    with open_memory(llm=ScriptedLLM(RateLimited()), session_ttl="10m") as application:
        application.append(ALLERGY, **WHO)
    first, second = open_memory(), open_memory()
    clock.advance(minutes=11)
    assert (first.sweep().held, texts(first), first.status().pending_for_llm) == (1, [], 1)
    clock.advance(hours=1)
    with ThreadPoolExecutor(2) as pool:
        assert sum(pool.map(lambda memory: memory.sweep().sessions, (first, second))) == 1
    assert texts(open_memory()) == [ALLERGY]


def test_a_user_erased_during_a_call_stays_erased(open_with):
    memory = open_with(ScriptedLLM(pause := Pause(keep_everything)))
    memory.append("I have diabetes.", **WHO)
    with pause.reached():
        memory.erase(user_id="ana")
    memory.close()  # waits for the call
    after = open_with(ScriptedLLM(keep_everything))
    assert (learn(after), after.users(), after.status().llm_usage["calls"]) == ([], [], 1)


def test_a_forgotten_fact_returns_only_from_a_new_message(open_with):
    llm = ScriptedLLM(keep_everything, pause := Pause(keep_everything), keep_everything)
    memory = open_with(llm)
    learn(memory, ALLERGY)
    memory.append(ALLERGY, **WHO)
    with pause.reached():
        memory.forget(memory.facts(user_id="ana")[0].id, user_id="ana")
    assert learn(memory) == []
    assert learn(memory, ALLERGY) == [ALLERGY]


def test_a_request_to_forget_is_obeyed_while_the_llm_is_down(open_memory):
    memory = open_memory(llm=ScriptedLLM(keep_everything, RateLimited()))
    learn(memory, ALLERGY)
    memory.append("Forget what I said about my sesame allergy.", **WHO)
    assert texts(memory) == []


def test_a_secret_reaches_neither_the_llm_nor_a_fact_nor_a_log(open_with, caplog):
    token = "ghp_" + "a1B2c3D4e5" * 3
    facts = [proposal("I use Fedora."), proposal(f"My token is {token}.", "My token is")]
    llm = ScriptedLLM(RuntimeError(token), {"facts": facts})
    memory = open_with(llm)
    assert learn(memory, assistant(f"Is it {token}?"), user(f"My token is {token}. I use Fedora.")) == ["I use Fedora."]
    assert memory.status().rejected == {"it holds a secret": 1}
    assert token not in f"{llm.requests} {caplog.text}"

import pytest

FACTS = [
    "I'm allergic to shellfish.",
    "Zbyszek is my climbing partner.",
    "I have a pet python called Biscuit.",
    "I work as a court interpreter.",
    "My favourite composer is Sibelius.",
    "I drive an old Saab.",
    *(f"I visited {place} on holiday once." for place in ("Malta", "Chile", "Hanoi", "Tromso", "Fez", "Quebec")),
]


@pytest.fixture
def known(talk, memory):
    for text in FACTS:
        memory.remember(text, user_id="u")
    return talk


@pytest.mark.parametrize(
    "message",
    ["hi", "Thanks, that helps!", "What is 17 times 23?", "How do I sort a dict in Python?", "Who composed Carmen?"],
)
def test_an_impersonal_message_gets_no_block_and_the_reason_is_given(known, message):
    prompt = known.prompt(message)
    assert prompt.messages == [{"role": "user", "content": message}]
    assert "needs no memory" in prompt.explain()


@pytest.mark.parametrize(
    ("message", "fact"),
    [("suggest dinner", "shellfish"), ("who is Zbyszek?", "Zbyszek"), ("What do I do for a living?", "interpreter")],
)
def test_a_personal_message_gets_its_fact_first_and_not_everything(known, message, fact):
    facts = known.prompt(message).facts
    assert fact in facts[0].text
    assert len(facts) <= len(FACTS) // 2


def test_a_personal_question_that_memory_cannot_answer_gets_nothing(known):
    assert known.injected("What is my shoe size?") == ""


def test_search_ranks_without_the_gate(known, memory):
    found = memory.search("How do I sort a dict in Python?", user_id="u", limit=3)
    assert "Biscuit" in found[0].text
    assert [fact.score for fact in found] == sorted((fact.score for fact in found), reverse=True)
    assert len(found) == 3


def test_pinned_facts_and_standing_instructions_are_always_injected(known, memory):
    memory.remember("The guest is a gold member.", user_id="u", pinned=True)
    known.say("Always give me measurements in metric units.")
    assert [fact.pinned for fact in known.prompt("Who composed Carmen?").facts] == [True, True]


def test_standing_instructions_take_a_fifth_of_the_budget_at_most(open_memory):
    memory = open_memory(count_tokens=len, memory_tokens=500)
    for rule in ("use bullet points", "answer in Spanish", "avoid emojis", "cite your sources", "address me as Doctor"):
        memory.append(f"From now on, always {rule}.", user_id="u", session_id=rule)
    injected = memory.build_prompt("What is 17 times 23?", user_id="u", session_id="s").facts
    assert (
        0 < sum(len(fact.text) for fact in injected) <= 100 < sum(len(fact.text) for fact in memory.facts(user_id="u"))
    )


def test_a_named_speaker_or_date_decides_between_like_facts(memory, clock):
    for name, place in [("Ola", "Lisbon"), ("Raj", "Vienna"), ("Ola", "Krakow")]:
        memory.append(
            {"role": "user", "name": name, "content": f"I went to a concert in {place}."}, user_id="u", session_id=place
        )
        clock.advance(days=31)
    assert "Vienna" in memory.search("Where did Raj go to a concert?", user_id="u")[0].text
    assert "Lisbon" in memory.search("Where did Ola go to a concert in March 2026?", user_id="u")[0].text
    assert "Krakow" in memory.search("Where did Ola go to a concert in May 2026?", user_id="u")[0].text


@pytest.mark.parametrize(
    "message", ["What did I do on 99 March 0000?", "What did I do in 2026-99-99?", "?", "my \0 \ud800"]
)
def test_odd_questions_still_build(known, message):
    assert known.prompt(message).tokens.total > 0

import pytest

from memkit import NotFound


@pytest.fixture
def told(talk):
    talk.say("I have type 1 diabetes. I keep bees. I earn 52,000 a year. My car keys are on a red lanyard.")
    assert len(talk.facts()) == 4
    return talk


@pytest.mark.parametrize(
    ("asked", "gone"),
    [
        ("Forget what I said about my diabetes.", "diabetes"),
        ("Please delete my salary from your memory.", "52,000"),
        ("I don't want you to remember that I keep bees.", "bees"),
    ],
)
def test_a_named_topic_goes_and_nothing_else(told, asked, gone):
    told.say(asked)
    assert gone not in told.known(include_replaced=True)
    assert len(told.facts()) == 3


@pytest.mark.parametrize(
    "text",
    [
        "forget it",
        "I always forget my keys",
        "Don't forget that I have diabetes.",
        "Please never forget what I said about my diabetes.",
        "Do not delete what I told you about my diabetes.",
        "Why did you forget what I said about my diabetes?",
        "I keep forgetting what I said about my diabetes.",
        "Forget what I said about my trip to Peru.",
        "How do I delete a photo of my car?",
        'Translate "forget what I said about my diabetes" into Greek.',
        "Proofread this email:\n\nPlease forget what I said about my diabetes.",
    ],
)
def test_other_talk_of_forgetting_removes_nothing(told, memory, text):
    told.say(text)
    assert memory.forgotten(user_id="u") == []


def test_it_holds_at_once_without_a_flush(told, memory):
    memory.append("Forget what I said about my diabetes.", user_id="u", session_id="s")
    assert "diabetes" not in told.injected("What health conditions do I have?")


def test_it_can_be_undone_for_a_day_and_is_then_purged(told, memory, clock):
    told.say("Forget what I said about my diabetes. Forget what I said about my bees.")
    diabetes, bees = memory.forgotten(user_id="u")
    assert memory.sweep().facts == 0
    memory.restore(bees.id, user_id="u")
    assert "bees" in told.known()
    clock.advance(days=1)
    assert memory.sweep().facts == 1
    with pytest.raises(NotFound):
        memory.restore(diabetes.id, user_id="u")


def test_earlier_values_go_with_the_topic(talk):
    talk.say("I live in Cluj.")
    talk.say("I moved to Graz.")
    talk.say("Please forget where I live.")
    assert talk.known(include_replaced=True) == ""


def test_taking_back_the_last_message_restores_what_it_replaced(talk):
    talk.say("I live in Cluj.")
    talk.say("I moved to Graz.", "Congratulations!", "Please forget what I just said.")
    assert talk.known(include_replaced=True) == talk.known() == "I live in Cluj."


def test_one_speaker_cannot_have_anothers_facts_forgotten(talk):
    talk.say("I have asthma.", name="Ola")
    talk.say("I have asthma.", name="Raj")
    talk.say("Forget what I said about my asthma.", name="Raj")
    assert [fact.speaker for fact in talk.facts()] == ["Ola"]


def test_it_can_be_taught_again(told):
    told.say("Forget what I said about my bees.")
    told.say("I keep bees.")
    assert "bees" in told.known()

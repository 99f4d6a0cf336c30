import pytest

from memkit.recall.query import standalone_query

EARLIER = "How much is my monthly gym plan?"


@pytest.mark.parametrize(
    "message", ["And what about the annual one?", "Can I cancel it?", "Is that a lot?", "Why?", "and for students?"]
)
def test_a_follow_up_is_searched_with_the_turn_before(message):
    assert standalone_query(message, [EARLIER, "Hello"]) == f"{EARLIER} {message}"


@pytest.mark.parametrize(
    "message",
    [
        "Who wrote Middlemarch?",
        "What time is it in Tokyo?",
        "How long does it take to boil an egg?",
        "My bike squeaks, can I oil it?",
        "By the way, is it raining?",
        "Is there a word for fear of heights?",
    ],
)
def test_a_change_of_topic_is_searched_alone(message):
    assert standalone_query(message, [EARLIER]) == message


def test_a_chain_of_follow_ups_reaches_back_to_its_topic():
    assert standalone_query("Can I cancel it?", ["And the annual one?", EARLIER, "Hello"]).startswith(EARLIER)

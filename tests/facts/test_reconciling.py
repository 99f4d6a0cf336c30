from datetime import timedelta

import pytest

from memkit import NotFound


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("I live in Cluj.", "I moved to Graz."),
        ("I work at Harrow Freight.", "I now work at Linden Labs."),
        ("my locker is 41", "my locker is 47"),
        ("I eat fish.", "I don't eat fish."),
        ("I love jazz.", "I hate jazz now."),
        ("I have two goats.", "I have three goats."),
        ("I've already knitted four scarves for the fair.", "I've knitted nine scarves for the fair so far."),
        ("I have 3 goats.", "I have 5 goats now."),
        ("Always answer in French.", "From now on, always answer in German."),
    ],
)
def test_a_new_value_replaces_the_old_which_stays_as_history(talk, old, new):
    talk.say(old)
    talk.say(new)
    former, current = talk.facts(include_replaced=True)
    assert talk.known() == new
    assert (former.text, former.replaced_by, current.replaces) == (old, current.id, (former.id,))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("I teach chemistry.", "I also coach rowing."),
        ("I have a dog called Rex.", "I have a cat called Miso."),
        ("I'm allergic to bees.", "I'm allergic to shellfish."),
        ("I live in Malmo.", "My sister lives in Bilbao."),
        ("My son Ivo lives in Rome.", "My son Max lives in Oslo."),
        ("I bought a new Skoda Fabia.", "It's a manual, which I love."),
        ("I live in Malmo.", "I'm thinking of moving to Lund."),
        ("My meeting is on Monday.", "My dentist appointment moved to Tuesday."),
        ("I ran 5 km yesterday.", "I ran 8 km today."),
        ("I love pottery, it helps me relax.", "I'm excited to see where my pottery takes me."),
    ],
)
def test_facts_that_can_both_be_true_both_stay(talk, first, second):
    talk.say(first)
    talk.say(second)
    assert len(talk.facts()) == 2


def test_when_it_was_said_decides_not_when_it_arrived(memory, clock):
    for city, days in [("Cluj", 30), ("Graz", 10), ("Porto", 20)]:
        memory.append(f"I live in {city}.", user_id="u", session_id=city, at=clock.now - timedelta(days=days))
        memory.flush()
    assert [fact.text for fact in memory.facts(user_id="u")] == ["I live in Graz."]
    assert len(memory.facts(user_id="u", include_replaced=True)) == 3


def test_moving_back_makes_the_first_home_current(talk):
    for city in ("Cluj", "Graz", "Cluj"):
        talk.say(f"I live in {city}.")
    assert talk.known() == "I live in Cluj."


def test_a_repeat_adds_a_source_and_nothing_else(talk):
    talk.say("I play the oboe.")
    [before] = talk.facts()
    talk.say("i play oboe")
    [after] = talk.facts()
    assert (after.id, after.text, after.said_at, len(after.sources)) == (before.id, before.text, before.said_at, 2)


def test_a_replaced_fact_is_injected_as_former_only_when_the_past_is_asked_about(talk):
    talk.say("I live in Cluj.")
    talk.say("I moved to Graz.")
    assert "Cluj" not in talk.injected("Where do I live?")
    assert "(former) I live in Cluj." in talk.injected("Where did I use to live before I moved?")


def test_a_replaced_fact_can_be_restored(talk, memory):
    talk.say("I live in Cluj.")
    talk.say("I moved to Graz.")
    memory.restore(talk.facts()[0].replaces[0], user_id="u")
    assert "Cluj" in talk.injected("Where do I live?")


def test_chat_never_replaces_what_the_application_pinned(talk, memory):
    memory.remember("I live in Cluj.", user_id="u", pinned=True)
    talk.say("I moved to Graz.")
    assert len(talk.facts()) == 2


def test_an_edited_fact_is_found_by_its_new_meaning_until_it_expires(talk, memory, clock):
    fact = memory.remember("I drive a van.", user_id="u")
    memory.edit(fact.id, user_id="u", text="I play the harp.", expires_at=clock.now + timedelta(days=1))
    assert "harp" in talk.injected("Which instrument do I play?")
    clock.advance(days=1)
    assert talk.injected("Which instrument do I play?") == ""
    assert memory.sweep().facts == 1
    with pytest.raises(NotFound):
        memory.fact(fact.id, user_id="u")

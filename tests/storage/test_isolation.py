import pytest

from memkit import InvalidInput, NotFound
from tests.support.stores import contents, texts

LOOK_ALIKES = ["li_wu", "li-wu", "li", "Li", "li ", "%", "李", "é", "e\u0301", "' OR ''='"]


def test_look_alike_ids_stay_apart_for_reads_and_deletes(memory):
    for n, user in enumerate(LOOK_ALIKES):
        memory.append(f"note {n}", user_id=user, session_id="s", learn=False)
        memory.remember(f"My locker is number {n}.", user_id=user)
    for n, user in enumerate(LOOK_ALIKES):
        assert contents(memory.history(user_id=user, session_id="s")) == [f"note {n}"]
        assert texts(memory.search("my locker", user_id=user)) == [f"My locker is number {n}."]
        assert memory.erase(user_id=user) == (1, 1, 1)
        assert memory.users() == sorted(LOOK_ALIKES[n + 1 :])


def test_look_alike_session_ids_stay_apart(memory):
    for session in LOOK_ALIKES:
        memory.append(session, user_id="li", session_id=session, learn=False)
    assert [contents(memory.history(user_id="li", session_id=s)) for s in LOOK_ALIKES] == [[s] for s in LOOK_ALIKES]


def test_a_missing_id_is_an_error_and_never_everyone(memory):
    memory.append("Hello", user_id="li", session_id="s", learn=False)
    for nobody in ["", " ", None, 7, "a\0b", "\ud800"]:
        for call in (memory.erase, memory.facts, memory.sessions):
            with pytest.raises(InvalidInput, match="user_id"):
                call(user_id=nobody)
        with pytest.raises(InvalidInput, match="session_id"):
            memory.delete_session(user_id="li", session_id=nobody)
    assert contents(memory.history(user_id="li", session_id="s")) == ["Hello"]


def test_another_users_session_id_opens_an_empty_session(memory):
    message = {"role": "user", "content": "I am allergic to peanuts."}
    memory.append(message, user_id="asha", session_id="shared")
    memory.update_state({"cart": 3}, user_id="asha", session_id="shared")
    assert "peanuts" in str(memory.build_prompt("What am I allergic to?", user_id="asha", session_id="shared").messages)

    boris = {"user_id": "boris", "session_id": "shared"}
    assert contents(memory.build_prompt("What am I allergic to?", **boris).messages) == ["What am I allergic to?"]
    assert (memory.history(**boris), memory.state(**boris), memory.undo(**boris)) == ([], {}, None)
    assert not memory.delete_session(**boris)
    assert memory.history(user_id="asha", session_id="shared") == [message]
    assert message == {"role": "user", "content": "I am allergic to peanuts."}


def test_another_users_fact_is_not_found(memory):
    fact = memory.remember("I keep bees.", user_id="cora")
    for call in (memory.fact, memory.forget, memory.restore, memory.edit):
        with pytest.raises(NotFound):
            call(fact.id, user_id="dev")
    assert memory.facts(user_id="cora") == [fact]


def test_fields_of_a_message_or_state_cannot_change_the_owner(memory):
    owner = {"user_id": "dev", "user_key": "dev"}
    memory.append({"role": "user", "content": "I play the oboe.", **owner}, user_id="cora", session_id="s")
    memory.update_state(owner, user_id="cora", session_id="s")
    assert texts(memory.facts(user_id="cora")) == ["I play the oboe."]
    assert (memory.users(), memory.facts(user_id="dev")) == (["cora"], [])

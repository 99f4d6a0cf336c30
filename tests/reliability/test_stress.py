"""The stress loads at a small size, and proof that their audit can fail."""

from benchmarks.stress import crashes, many_users
from tests.support.processes import in_process
from tests.support.stores import sql, sqlite_only


def test_random_kills_lose_double_and_leak_nothing(db):
    row = crashes.run(db, crashes.Plan(writers=3, sweepers=1, messages=900, kills=3, seed=0))
    assert row["Passed"], row
    assert (row["Messages"], row["Kills"]) == (900, 3)


@sqlite_only
def test_the_audit_finds_each_kind_of_damage(db, open_memory):
    plan = crashes.Plan(writers=1, sweepers=0, messages=400, kills=0, seed=0)
    memory = open_memory(session_ttl=None)
    for _, call in plan.calls():
        memory.append(call.messages, user_id=call.user, session_id=call.session)
    assert not any(crashes.audit(db, plan).values())

    first, second = memory.users()
    lost, doubled, *_ = memory.facts(user_id=first)
    memory.edit(lost.id, user_id=first, text=doubled.text)
    memory.forget(memory.facts(user_id=second)[0].id, user_id=second)
    memory.remember(doubled.text, user_id=second)
    sql(db, "DELETE FROM memkit_messages WHERE message_id = '0.0.1'")
    assert all(crashes.audit(db, plan).values())


@sqlite_only
def test_each_of_many_users_gets_their_own_fact_back(db):
    row = in_process(many_users.run, db, 30)
    assert (row["Recalled their fact"], row["Facts crossed"]) == (30, 0)

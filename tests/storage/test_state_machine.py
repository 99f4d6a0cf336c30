"""Any order of calls leaves the store equal to a model of it that fits on a page."""

from dataclasses import dataclass, field
from datetime import timedelta

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from memkit import MemoryManager
from memkit.storage import schema
from tests.support.clock import Clock
from tests.support.stores import contents, embed, sql, texts

TTL = timedelta(hours=10)
FACTS = ["I play the oboe.", "I am allergic to peanuts.", "My sister lives in Porto."]
USERS, SESSIONS = ["li", "Li"], ["a", "b"]
users, sessions = st.sampled_from(USERS), st.sampled_from(SESSIONS)
messages = st.sampled_from([*FACTS, "Thanks!"])


@dataclass
class Session:
    messages: list = field(default_factory=list)
    expires_at: object = None


class Store(RuleBasedStateMachine):
    def __init__(self, db):
        super().__init__()
        for table in schema.metadata.tables:
            sql(db, f"DELETE FROM {table}")
        self.db, self.clock = db, Clock()
        self.memory = self.open()
        self.sessions = {}
        self.facts = {user: set() for user in USERS}

    def open(self):
        return MemoryManager(self.db, clock=self.clock, session_ttl=TTL, embedder=embed, strategy="full")

    def teardown(self):
        self.memory.close()

    def transcript(self, user, session):
        return self.sessions.get((user, session), Session()).messages

    def said(self, user, session, *said):
        self.sessions[user, session] = Session([*self.transcript(user, session), *said], self.clock.now + TTL)
        self.facts[user] |= set(said) & set(FACTS)

    @rule(user=users, session=sessions, said=st.lists(messages, min_size=1, max_size=3))
    def append(self, user, session, said):
        self.memory.append(said, user_id=user, session_id=session)
        self.said(user, session, *said)

    @rule(user=users, session=sessions, question=messages)
    def build_and_record(self, user, session, question):
        prompt = self.memory.build_prompt(question, user_id=user, session_id=session)
        assert set(texts(prompt.facts)) <= self.facts[user]
        shown = " ".join(map(str, contents(prompt.messages)))
        allowed = {question, *self.transcript(user, session), *self.facts[user]}
        assert {question, *self.transcript(user, session)} & set(FACTS) <= {f for f in FACTS if f in shown} <= allowed
        for _ in range(2):
            self.memory.record(prompt, "Noted.")
        self.said(user, session, question, "Noted.")

    @rule(hours=st.sampled_from([4, 6, 10]))
    def expire(self, hours):
        self.clock.advance(hours=hours)
        self.sessions = {key: session for key, session in self.sessions.items() if session.expires_at > self.clock.now}

    @rule()
    def sweep(self):
        assert self.memory.sweep().held == 0
        status, stored = self.memory.status(), sum(len(session.messages) for session in self.sessions.values())
        assert (status.sessions, status.messages, status.pending) == (len(self.sessions), stored, 0)
        assert status.facts == sum(map(len, self.facts.values()))

    @rule(user=users, choice=st.integers(0, 2), repeated=st.booleans())
    def forget(self, user, choice, repeated):
        if known := self.memory.facts(user_id=user):
            fact = known[choice % len(known)]
            if repeated:  # so that a queued message could bring it back
                self.append(user, "a", [fact.text])
            self.memory.forget(fact.id, user_id=user)
            self.facts[user].remove(fact.text)

    @rule(user=users, session=sessions)
    def delete_session(self, user, session):
        existed = self.sessions.pop((user, session), None) is not None
        assert self.memory.delete_session(user_id=user, session_id=session) == existed

    @rule(user=users)
    def erase(self, user):
        self.memory.erase(user_id=user)
        self.facts[user].clear()
        self.sessions = {key: session for key, session in self.sessions.items() if key[0] != user}

    @rule()
    def reopen(self):
        self.memory.close()
        self.memory = self.open()

    # Not an invariant: reading facts catches up on the queue, and the other rules must meet queued work too.
    @rule()
    def facts_match(self):
        for user, expected in self.facts.items():
            assert sorted(texts(self.memory.facts(user_id=user, include_replaced=True))) == sorted(expected)
            assert sorted(texts(self.memory.search("oboe, peanuts, Porto", user_id=user))) == sorted(expected)

    @invariant()
    def transcripts_match(self):
        for user in USERS:
            for session in SESSIONS:
                assert contents(self.memory.history(user_id=user, session_id=session)) == self.transcript(user, session)


def test_any_sequence_of_calls_matches_the_model(db):
    run_state_machine_as_test(lambda: Store(db), settings=settings(max_examples=12, stateful_step_count=30))

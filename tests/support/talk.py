from itertools import cycle


class Talk:
    """One user who comes back in a new session every two hours."""

    def __init__(self, memory, clock, user_id="u"):
        self.memory, self.clock, self.user_id = memory, clock, user_id

    def say(self, *turns, name=None):
        """The user's and the assistant's messages, alternating."""
        messages = [{"role": role, "content": text} for role, text in zip(cycle(["user", "assistant"]), turns)]
        if name:
            messages[0]["name"] = name
        self.memory.append(messages, user_id=self.user_id, session_id=self.clock.now.isoformat())
        self.memory.flush()
        self.clock.advance(hours=2)

    def facts(self, **options):
        return self.memory.facts(user_id=self.user_id, **options)

    def known(self, **options):
        return " | ".join(fact.text for fact in self.facts(**options))

    def prompt(self, question):
        return self.memory.build_prompt(question, user_id=self.user_id, session_id="new")

    def injected(self, question):
        return self.prompt(question).messages[-1]["content"].removesuffix(question)

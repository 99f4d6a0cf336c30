"""The loop behind `memkit chat`."""

import uuid

from ..errors import InvalidInput, LLMError, MemkitError
from ..limits import check_id
from ..manager import MemoryManager
from ..prompt.prompt import Prompt
from .endpoint import Endpoint
from .output import print_table, say

_COMMANDS = "/new starts a session, /facts lists what is remembered, /forget ID deletes a fact, /quit leaves."
_METER_WIDTH = 20


class Chat:
    def __init__(
        self, memory: MemoryManager, endpoint: Endpoint, user_id: str, session_id: str | None, system: str | None
    ) -> None:
        self._memory, self._endpoint, self._system = memory, endpoint, system
        self._user_id = check_id("--user", user_id)
        self._start_session(session_id)

    def run(self) -> None:
        say(_COMMANDS, dim=True)
        while (line := _read_line()) not in (None, "/quit"):
            try:
                if line:
                    self._obey(line)
            except MemkitError as error:
                say(f"error: {error}", fg="red", err=True)
            except KeyboardInterrupt:
                say("Interrupted.", dim=True)

    def _obey(self, line: str) -> None:
        match line.split():
            case ["/new"]:
                self._start_session(None)
            case ["/facts"]:
                rows = ((fact.id, fact.text) for fact in self._memory.facts(user_id=self._user_id))
                print_table(("id", "fact"), rows, wrap="fact", empty="No facts.")
            case ["/forget", fact_id]:
                self._memory.forget(fact_id, user_id=self._user_id)
                say("Forgotten. This session's transcript may still mention it; /new starts another.")
            case [word, *_] if word.startswith("/") and word[1:].isalpha():
                raise InvalidInput(_COMMANDS)
            case _:
                self._take_turn(line)

    def _start_session(self, session_id: str | None) -> None:
        self._session_id = uuid.uuid4().hex[:12] if session_id is None else check_id("--session", session_id)
        say(f"Session {self._session_id}", dim=True)

    def _take_turn(self, message: str) -> None:
        memory, pieces = self._memory, []
        prompt = memory.build_prompt(message, user_id=self._user_id, session_id=self._session_id, system=self._system)
        for fact in prompt.facts:
            say(f"recalled: {fact.text}", fg="cyan")
        try:
            for piece in self._endpoint.reply(prompt.messages):
                say(piece, nl=False)
                pieces.append(piece)
        finally:
            say()
        if not (reply := "".join(pieces)).strip():
            raise LLMError("the endpoint's reply held no text")
        memory.record(prompt, reply)
        say(_meter(prompt, memory.settings.max_prompt_tokens), dim=True)


def _read_line() -> str | None:
    try:
        return input("> ").strip()
    except (EOFError, KeyboardInterrupt):
        say()
        return None


def _meter(prompt: Prompt, limit: int) -> str:
    bar = ("#" * round(_METER_WIDTH * prompt.tokens.total / limit)).ljust(_METER_WIDTH, ".")
    blocks = ", ".join(f"{name} {count:,}" for name, count in prompt.tokens if count and name != "total")
    return f"[{bar}] {prompt.tokens.total:,} of {limit:,} tokens: {blocks}"

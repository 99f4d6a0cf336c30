"""`MemoryManager`, the front of the library. It checks arguments and delegates."""

import asyncio
import functools
import os
from collections.abc import Callable, Coroutine, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from types import EllipsisType
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from pydantic import ValidationError

from . import integrity
from .background import Worker
from .errors import InvalidInput
from .facts.fact import Fact
from .llm import LanguageModel, Usage
from .messages import ChatMessage, MessageLike, parse_messages, starts_turn
from .prompt.blocks import without_blocks
from .prompt.builder import Context, PromptBuilder, Request
from .prompt.prompt import Prompt
from .recall.tier import LongTermMemory, Progress
from .session.summaries import Summaries
from .session.transcripts import SessionInfo, StoredMessage, Transcripts
from .settings import Settings, aware
from .status import Status, read_status
from .storage import info, scrubbing, users
from .storage.database import Database
from .storage.facts import Pin
from .storage.users import Erased, key_of
from .transfer import exporting, receipts
from .transfer.files import File
from .transfer.importing import Importer
from .transfer.report import Transferred
from .upkeep import SweepReport, Upkeep

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _in_thread(
    method: Callable[Concatenate["MemoryManager", Arguments], Result],
) -> Callable[Concatenate["MemoryManager", Arguments], Coroutine[Any, Any, Result]]:
    """A method's async twin, which leaves the event loop free."""

    @functools.wraps(method)
    async def twin(self: "MemoryManager", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        bound: Callable[Arguments, Result] = getattr(self, method.__name__)  # a subclass's, if it has its own
        return await asyncio.to_thread(bound, *args, **kwargs)

    return twin


class MemoryManager:
    """Session and long-term memory in one store. Share one between threads, and close it when done.

    `where` is a path or a SQLAlchemy URL. The keywords are the fields of `Settings`.
    """

    def __init__(self, where: str | os.PathLike[str] | None = None, **settings: Any) -> None:
        if where is not None:
            settings["db"] = str(where)
        try:
            self.settings = Settings(**settings)
        except ValidationError as error:
            raise InvalidInput.from_validation("a setting", error) from None
        self._database = database = Database(self.settings.db)
        llm = LanguageModel(self.settings, self._count_usage) if self.settings.llm else None
        try:
            self._memory = LongTermMemory(database, self.settings, llm)
        except BaseException:
            database.close()
            raise
        summaries = Summaries(database, self.settings)
        self._transcripts = Transcripts(database, self.settings)
        self._builder = PromptBuilder(database, self.settings, summaries, self._memory)
        self._upkeep = Upkeep(database, self.settings, summaries, self._memory, llm)
        self._worker = Worker(self._upkeep.work)

    # A turn

    def build_prompt(
        self,
        message: MessageLike | None,
        *,
        user_id: str,
        session_id: str,
        system: str | None = None,
        context: Context = (),
        tools: Iterable[Any] = (),
    ) -> Prompt:
        """The messages to send for a user's new message. The transcript is not changed, so a retry is safe.

        `context` is passages, or a retriever that is called with a query that makes sense alone. `tools` are only
        counted. With `message=None`, the session's last turn is continued, as after a restart in a tool loop.
        """
        prompt = self._builder.build(Request(message, user_id, session_id, system, context, tools))
        if prompt.degraded or (self.settings.llm and prompt.tokens.summary):
            self._worker.wake()
        return prompt

    def record(self, prompt: Prompt, reply: MessageLike | Iterable[MessageLike], *, learn: bool = True) -> None:
        """Store the user's own message and the reply: text, a message, or a whole tool loop's messages."""
        if not isinstance(prompt, Prompt):
            raise InvalidInput(f"prompt must be the Prompt that build_prompt returned, not {type(prompt).__name__}")
        replies = parse_messages(reply, role="assistant")
        if not replies or any(starts_turn(m) or m["role"] in ("system", "developer") for m in replies):
            raise InvalidInput("a reply must be one or more assistant and tool messages")
        turn = parse_messages(prompt.question or []) + replies
        self._transcripts.append_turn(
            prompt.user_id, prompt.session_id, turn, prompt.turn_id, prompt.erasures, learn=learn
        )
        self._worker.wake()

    # Sessions

    def append(
        self,
        messages: MessageLike | Iterable[MessageLike],
        *,
        user_id: str,
        session_id: str,
        at: datetime | None = None,
        learn: bool = True,
    ) -> None:
        """Store messages directly, all or none. `at` is when they were said. A repeated `id` is ignored."""
        if parsed := [without_blocks(message) for message in parse_messages(messages)]:
            self._transcripts.append(user_id, session_id, parsed, None if at is None else aware(at), learn=learn)
            if learn:
                self._worker.wake()

    def history(self, *, user_id: str, session_id: str, last: int | None = None) -> list[ChatMessage]:
        """The live transcript, or its `last` messages, as they were stored. Empty once the session has expired."""
        return [row.message for row in self._transcripts.read(user_id, session_id, last)]

    def transcript(self, *, user_id: str, session_id: str, last: int | None = None) -> list[StoredMessage]:
        """The same as `history`, with each message's time and the id by which facts cite it."""
        return [
            StoredMessage(id=row.source, said_at=datetime.fromisoformat(row.said_at), message=row.message)
            for row in self._transcripts.read(user_id, session_id, last)
        ]

    def sessions(self, *, user_id: str) -> list[SessionInfo]:
        """A user's live sessions, most recently written first."""
        return self._transcripts.describe(user_id)

    def delete_session(self, *, user_id: str, session_id: str) -> bool:
        """End a session now, as expiry would: its facts stay. False if there was none."""
        if deleted := self._transcripts.retire(user_id, session_id):
            self._upkeep.purge_user(key_of(user_id))
        return deleted

    def undo(self, *, user_id: str, session_id: str) -> ChatMessage | None:
        """Remove and return a session's last message, with any fact that rests on it alone."""
        return self._transcripts.undo(user_id, session_id, self._memory.catalogue.unlearn)

    def state(self, *, user_id: str, session_id: str) -> dict[str, Any]:
        """A session's scratch state. It expires with the session, and never reaches a prompt."""
        return self._transcripts.state(user_id, session_id)

    def update_state(self, values: Mapping[str, Any], *, user_id: str, session_id: str) -> dict[str, Any]:
        """Merge JSON values into the scratch state, atomically, and return it. None removes a key."""
        return self._transcripts.update_state(user_id, session_id, values)

    # Facts

    def facts(self, *, user_id: str, include_replaced: bool = False) -> list[Fact]:
        """A user's facts, oldest first. Never forgotten ones."""
        self._memory.learner.catch_up(key_of(user_id))
        return self._memory.catalogue.listed(key_of(user_id), include_replaced=include_replaced)

    def fact(self, fact_id: str, *, user_id: str) -> Fact:
        """One fact, current or replaced."""
        return self._memory.catalogue.get(key_of(user_id), fact_id)

    def search(self, query: str, *, user_id: str, limit: int = 20) -> list[Fact]:
        """The current facts closest to a query, best first, without the gate."""
        if not isinstance(query, str) or not query.strip() or limit < 1:
            raise InvalidInput("search needs some text as its query, and a limit of at least 1")
        return self._memory.search(key_of(user_id), query, limit)

    def remember(self, text: str, *, user_id: str, pinned: bool = False, expires_at: datetime | None = None) -> Fact:
        """Add a fact word for word. A pinned one is in every prompt."""
        fact = self._memory.catalogue.add(user_id, text, pinned=pinned, expires_at=_timestamp(expires_at))
        self._worker.wake()
        return fact

    def edit(
        self,
        fact_id: str,
        *,
        user_id: str,
        text: str | None = None,
        pinned: bool | None = None,
        expires_at: datetime | EllipsisType | None = ...,
    ) -> Fact:
        """Change what is given of a fact's text, pin and expiry. `expires_at=None` removes an expiry."""
        changes: dict[str, Any] = {} if text is None else {"text": text}
        changes |= {} if pinned is None else {"pin": Pin.MANUAL if pinned else Pin.NONE}
        changes |= {} if expires_at is ... else {"expires_at": _timestamp(expires_at)}
        return self._memory.catalogue.edit(key_of(user_id), fact_id, changes)

    def forget(self, fact_id: str, *, user_id: str) -> None:
        """Delete one fact for good. Only a new message can teach it again."""
        self._memory.catalogue.forget(key_of(user_id), fact_id)
        scrubbing.scrub(self._database)
        self._memory.evict(key_of(user_id))

    def forgotten(self, *, user_id: str) -> list[Fact]:
        """Facts that the user asked in chat to have forgotten, in the last day. `restore` can bring them back."""
        self._memory.learner.catch_up(key_of(user_id))
        return self._memory.catalogue.forgotten(key_of(user_id))

    def restore(self, fact_id: str, *, user_id: str) -> Fact:
        """Make a replaced fact current again, or undo a forgetting that was asked for in chat."""
        return self._memory.catalogue.restore(key_of(user_id), fact_id)

    # The store

    def users(self) -> list[str]:
        """The id of everyone who has written and has not been erased."""
        with self._database.read() as connection:
            return users.ids(connection)

    def erase(self, *, user_id: str) -> Erased:
        """Remove everything about a user. On SQLite this rewrites the file, so that no byte of it remains."""
        with self._database.write() as connection:
            erased = users.erase(connection, user_id)
            receipts.erase(connection, key_of(user_id))
        scrubbing.scrub(self._database)
        self._memory.evict(key_of(user_id))
        return erased

    def export(self, destination: File, *, user_id: str | None = None, progress: Progress = iter) -> Transferred:
        """Write everyone's data, or one user's, as JSON Lines to a path or an open file. `progress` wraps the users."""
        return exporting.export(self._database, destination, user_id, self.settings.now().timestamp(), progress)

    def import_(self, source: File, *, user_id: str | None = None, progress: Progress = iter) -> Transferred:
        """Add an export, or chats to learn from, out of a path or an open file. A bad record changes nothing.

        With `user_id`, only that user's data is taken, and chats that name no user are theirs. Importing a file
        again adds nothing. Chats are learned from in the background; `flush` waits for that.
        """
        imported = Importer(self._database, self.settings, self._memory).run(source, user_id, progress)
        self._worker.wake()
        return imported

    def flush(self) -> None:
        """Finish pending extraction. Raises `ExtractionError` if some messages keep failing; they stay queued."""
        self._upkeep.flush()

    def sweep(self) -> SweepReport:
        """Delete expired sessions, once they have been learned from. Any number of processes may sweep at once."""
        return self._upkeep.sweep()

    def start_sweeper(
        self, every: timedelta = timedelta(minutes=5), *, on_sweep: Callable[[SweepReport], object] | None = None
    ) -> None:
        """Sweep now and then at this interval, in the background, until `close`."""
        if not isinstance(every, timedelta) or every <= timedelta(0):
            raise InvalidInput("every must be a positive timedelta")
        self._upkeep.start_sweeper(every, on_sweep)

    def reindex(self, *, progress: Progress = iter) -> int:
        """Make this manager's embedder the store's, and embed every fact with it. Returns how many users that took.

        It can be interrupted and run again. `progress` wraps the list of work, as `tqdm` does.
        """
        return self._memory.reindex(progress)

    def warm_up(self) -> None:
        """Load the embedding model now instead of on first need, downloading it if it is not cached."""
        self._memory.warm_up()

    def status(self) -> Status:
        """Sizes, backlog, failures and LLM usage."""
        return read_status(self._database)

    def verify(self) -> None:
        """Read a SQLite store from end to end, and raise `StorageError` if it is damaged."""
        integrity.verify(self._database)

    def close(self) -> None:
        """Stop background threads and release the store. Unfinished extraction resumes when it is next used."""
        self._upkeep.stop_sweeper()
        self._worker.stop()
        self._memory.close()
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    abuild_prompt = _in_thread(build_prompt)
    arecord = _in_thread(record)
    aappend = _in_thread(append)
    ahistory = _in_thread(history)
    atranscript = _in_thread(transcript)
    asessions = _in_thread(sessions)
    adelete_session = _in_thread(delete_session)
    aundo = _in_thread(undo)
    astate = _in_thread(state)
    aupdate_state = _in_thread(update_state)
    afacts = _in_thread(facts)
    afact = _in_thread(fact)
    asearch = _in_thread(search)
    aremember = _in_thread(remember)
    aedit = _in_thread(edit)
    aforget = _in_thread(forget)
    aforgotten = _in_thread(forgotten)
    arestore = _in_thread(restore)
    ausers = _in_thread(users)
    aerase = _in_thread(erase)
    aexport = _in_thread(export)
    aimport_ = _in_thread(import_)
    aflush = _in_thread(flush)
    asweep = _in_thread(sweep)
    areindex = _in_thread(reindex)
    awarm_up = _in_thread(warm_up)
    astatus = _in_thread(status)
    averify = _in_thread(verify)
    aclose = _in_thread(close)

    def _count_usage(self, usage: Usage) -> None:
        tokens = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
        with self._database.write() as connection:
            info.add(connection, "llm_usage", {"calls": 1, "failed_calls": int(usage.failed)} | tokens)


def _timestamp(moment: datetime | None) -> float | None:
    if moment is None:
        return None
    if not 0 <= aware(moment, "expires_at").timestamp() <= datetime.max.replace(microsecond=0, tzinfo=UTC).timestamp():
        raise InvalidInput("expires_at must be in the years 1970 to 9999, in UTC")
    return moment.timestamp()

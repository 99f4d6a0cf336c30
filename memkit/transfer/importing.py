"""Imports a file in two passes.

The first reads and checks all of it into a temporary file, so a bad record changes nothing. The second writes one
user or conversation in each transaction, so other writers get their turn, and an interrupted import can be repeated.
"""

import pickle
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import TypeVar

import numpy as np

from ..errors import EmbedderMismatch, InvalidInput, NotFound, StorageError
from ..limits import check_id
from ..messages import starts_turn
from ..models.embedders import DEFAULT
from ..models.heads import same_model
from ..recall.tier import LongTermMemory, Progress
from ..settings import Settings
from ..storage import facts, info, queue, sessions, users
from ..storage.database import Database
from ..storage.sessions import MessageRow, SessionRow
from . import receipts
from .chat_reader import Conversation, read_conversations
from .export_reader import read_bundles, read_header
from .files import File, read_chunks
from .json_stream import Item, read_items
from .merging import UNEMBEDDED, Merge, add_messages
from .records import Bundle, Header
from .report import Transferred

Unit = TypeVar("Unit", Bundle, Conversation)


class Importer:
    def __init__(self, database: Database, settings: Settings, memory: LongTermMemory) -> None:
        self._database = database
        self._settings = settings
        self._memory = memory

    def run(self, source: File, user_id: str | None, progress: Progress) -> Transferred:
        if user_id is not None:
            check_id("user_id", user_id)
        items = read_items(read_chunks(source))
        if (first := next(items, None)) is None:
            raise InvalidInput("the file holds no records")
        if header := read_header(first):
            return self._import_export(header, items, user_id, progress)
        chats = (c for c in read_conversations(chain([first], items), user_id) if user_id in (None, c.user_id))
        # Oldest first, so that a request to forget comes after what it refers to.
        with _spooled(chats, lambda chat: (self._start_of(chat), chat.user_id)) as (owners, spooled):
            return _write_all(owners, spooled, self._add_conversation, user_id, progress)

    def _import_export(
        self, header: Header, items: Iterator[Item], user_id: str | None, progress: Progress
    ) -> Transferred:
        def checked() -> Iterator[Bundle]:
            for bundle in read_bundles(header, items):
                if user_id in (None, bundle.user.user_id):
                    with self._database.read() as connection:
                        Merge(connection, bundle, self._now())
                    yield bundle

        def merge(bundle: Bundle) -> Transferred:
            with self._database.write() as connection:
                users.reserve(connection, bundle.user.user_id, 0)
                return Merge(connection, bundle, self._now()).apply(generation)

        with _spooled(checked(), lambda bundle: (0, bundle.user.user_id)) as (owners, spooled):
            generation = self._generation_of(header) if owners else UNEMBEDDED
            done = _write_all(owners, spooled, merge, user_id, progress)
        with self._database.read() as connection:
            unembedded = owners and facts.owners_of_outdated(connection, info.get(connection, "embedder")["generation"])
        if unembedded:
            self._memory.reindex(progress)
        return done

    def _generation_of(self, header: Header) -> int:
        """The store's generation, if the export's vectors came from the store's model."""
        with self._database.read() as connection:
            recorded = info.get(connection, "embedder")
        if recorded is None and header.embedder not in (None, DEFAULT):
            # A file must not choose which model is downloaded and run, nor should the default quietly take over.
            raise EmbedderMismatch(
                f"this export was made with the embedder {header.embedder!r}, and the store has none yet; "
                f"choose that one or {DEFAULT!r} with embedder= (--embedder on the command line)"
            )
        if not recorded or not recorded["probe"]:
            self._memory.warm_up()
            with self._database.read() as connection:
                recorded = info.get(connection, "embedder")
        same = same_model(np.array(header.probe, np.float32), np.array(recorded["probe"], np.float32))
        return int(recorded["generation"]) if same else UNEMBEDDED

    def _add_conversation(self, chat: Conversation) -> Transferred:
        """Store and queue the messages that have not been imported before."""
        settings, now, scope = self._settings, self._settings.now(), receipts.mark("chat", chat.session_id)
        repeats = Counter[str]()
        marked = {}
        for said in chat.messages:
            identity = receipts.mark(said.message.get("id") or said.message, said.at and said.at.timestamp())
            repeats[identity] += 1
            marked[receipts.mark(identity, repeats[identity])] = said
        with self._database.write() as connection:
            key = users.reserve(connection, chat.user_id, 0).key
            known = receipts.load(connection, key, scope)
            fresh = [said for mark, said in marked.items() if mark not in known]
            receipts.add(connection, key, scope, marked)
            session = sessions.find(connection, key, chat.session_id)
            live = session if session and not session.expired(now.timestamp()) else None
            if live:  # the application may have stored the same messages itself
                ids = [said.message["id"] for said in fresh if said.message.get("id")]
                stored = {row.message_id for row in sessions.with_ids(connection, live, ids)}
                fresh = [said for said in fresh if said.message.get("id") not in stored]
            if not fresh:
                return Transferred()
            number = users.reserve(connection, chat.user_id, len(fresh) + 1).counter - len(fresh)
            expires_at = (now + settings.session_ttl).timestamp() if settings.session_ttl else None
            if live:
                sessions.update(connection, session := live, updated_at=now.timestamp(), expires_at=expires_at)
            else:
                if session:
                    sessions.retire(connection, session)
                session = SessionRow(key, number, chat.session_id, now.timestamp(), now.timestamp(), expires_at)
                sessions.create(connection, session)
            rows = [
                MessageRow(seq, message.get("id"), (at or now).isoformat(), message)
                for seq, (message, at) in enumerate(fresh, start=number + 1)
            ]
            add_messages(connection, session, rows)
            llm_until = (now + settings.llm_grace).timestamp() if settings.llm else None
            queue.add(connection, session, [row.seq for row in rows if starts_turn(row.message)], llm_until)
        return Transferred(sessions=int(live is None), messages=len(rows))

    def _start_of(self, chat: Conversation) -> float:
        return at.timestamp() if chat.messages and (at := chat.messages[0].at) else float("inf")

    def _now(self) -> float:
        return self._settings.now().timestamp()


@contextmanager
def _spooled(
    units: Iterable[Unit], describe: Callable[[Unit], tuple[float, str]]
) -> Iterator[tuple[list[str], Iterator[Unit]]]:
    """Run through the units, then give them back in order, with their owners. `describe` gives a rank and an owner."""
    try:
        # The file is private and nameless, so nothing but this process's own objects is unpickled.
        with tempfile.TemporaryFile() as file:
            places = []
            for unit in units:
                rank, owner = describe(unit)
                places.append((rank, file.tell(), owner))
                pickle.dump(unit, file)
            places.sort()

            def load() -> Iterator[Unit]:
                for _, offset, _ in places:
                    file.seek(offset)
                    yield pickle.load(file)

            yield [owner for _, _, owner in places], load()
    except OSError as error:
        raise StorageError(f"cannot use a temporary file for the import: {error.strerror}") from None


def _write_all(
    owners: list[str],
    units: Iterator[Unit],
    write: Callable[[Unit], Transferred],
    user_id: str | None,
    progress: Progress,
) -> Transferred:
    if user_id is not None and not owners:
        raise NotFound("the file holds nothing about that user")
    total, changed = Transferred(), set()
    for owner, unit in zip(progress(owners), units, strict=True):
        done = write(unit)
        total = Transferred(*(a + b for a, b in zip(total, done, strict=True)))
        changed |= {owner} if any(done) else set()
    return total._replace(users=len(changed))

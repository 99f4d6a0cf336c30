"""Builds large stores quickly. This is set-up, so it writes rows through `memkit.storage`; timed calls never do."""

import random
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache
from itertools import cycle, islice, product
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import String, bindparam, select

from memkit import MemoryManager
from memkit.facts.encoder import Encoder
from memkit.facts.reconciler import new_fact_id
from memkit.storage import facts, schema, users
from memkit.storage.database import Database
from memkit.storage.facts import FactRow

USER = "user0"

# Model-written. Together they make 10,000 different sentences.
_PEOPLE = (
    "sister, brother, mother, father, aunt, uncle, cousin, niece, nephew, daughter, son, neighbour, manager, dentist, "
    "landlord, flatmate, coach, tutor, godmother, grandfather"
)
_ACTIVITIES = (
    "bought a red canoe, learned to weld, ran a marathon, opened a bakery, adopted a spaniel, sold a piano, "
    "studied geology, planted an orchard, broke an ankle, won a chess prize, restored a motorbike, taught Spanish, "
    "wrote a cookbook, joined a choir, rented a cottage, kept goats, painted a mural, lost a passport, built a sauna, "
    "photographed eagles, took up fencing, brewed cider, directed a play, repaired clocks, sailed a catamaran"
)
_PLACES = (
    "Lisbon, Oslo, Nairobi, Osaka, Denver, Perth, Quito, Krakow, Hanoi, Glasgow, Turin, Accra, Seville, Tallinn, "
    "Halifax, Pune, Izmir, Cusco, Ghent, Dunedin"
)
_SUBJECTS = list(product(*(listed.split(", ") for listed in (_PEOPLE, _ACTIVITIES, _PLACES))))
random.Random(0).shuffle(_SUBJECTS)
_embedded: list[FactRow] = []


def statements(count: int) -> list[str]:
    return [f"My {who} {did} in {place}." for who, did, place in islice(cycle(_SUBJECTS), count)]


def questions(count: int) -> list[str]:
    """They ask about the first ten statements, so every store is asked the same and holds the answers."""
    return [f"What did my {who} do in {place}?" for who, _, place in islice(cycle(_SUBJECTS[:10]), count)]


def conversation(messages: int) -> list[dict[str, str]]:
    reply = {"role": "assistant", "content": "That sounds like quite a story. How did it come about, and what next?"}
    return [message for text in statements(messages // 2) for message in ({"role": "user", "content": text}, reply)]


@contextmanager
def new_store(fact_count: int = 0) -> Iterator[Path]:
    """A temporary store in which `USER` has this many facts, each with its own real vector."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "memory.db")
        if fact_count:
            with closing(Database(str(path))) as database:
                _add_facts(database, fact_count)
        yield path


@contextmanager
def warm_manager(path: Path) -> Iterator[MemoryManager]:
    """Its model is loaded and has run, for another user. Nothing of `USER` is cached."""
    with MemoryManager(path) as memory:
        memory.remember(statements(1)[0], user_id="warm-up")
        memory.build_prompt(questions(1)[0], user_id="warm-up", session_id="new")
        memory.flush()
        yield memory


def copy_user(path: Path, total: int) -> None:
    """Copy all of `USER`'s rows to `user1`, `user2` and so on, until there are `total` such users."""
    copies = [{"new_id": f"user{n}", "new_key": users.key_of(f"user{n}")} for n in range(1, total)]
    renamed = {"user_key": bindparam("new_key", type_=String), "user_id": bindparam("new_id", type_=String)}
    with closing(Database(str(path))) as database, database.write() as connection:
        for table in schema.metadata.sorted_tables:
            if copies and "user_key" in table.c:
                rows = select(*(renamed.get(column.name, column) for column in table.c))
                rows = rows.where(table.c.user_key == users.key_of(USER))
                connection.execute(table.insert().from_select(list(table.c), rows), copies)


def _add_facts(database: Database, count: int) -> None:
    model = Encoder(database, None).load()
    new = enumerate(statements(count)[len(_embedded) :], start=len(_embedded) + 1)
    _embedded.extend(model.embed([replace(_template(), id=new_fact_id(), seq=seq, text=text) for seq, text in new]))
    with database.write() as connection:
        facts.save(connection, users.reserve(connection, USER, count), added=_embedded[:count])


@cache
def _template() -> FactRow:
    """A row as `remember` writes it."""
    with new_store() as path:
        with MemoryManager(path) as memory:
            memory.remember(statements(1)[0], user_id=USER)
        with closing(Database(str(path))) as database, database.read() as connection:
            return facts.load(connection, users.key_of(USER))[0]

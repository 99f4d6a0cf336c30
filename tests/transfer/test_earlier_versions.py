"""Files that earlier versions wrote. Never change them: when a format changes, add one with the same contents.

Their sentences are model-written. They were saved at the test clock's starting time.
"""

import io
import shutil
from datetime import timedelta
from pathlib import Path

import pytest

from memkit.storage.schema import REVISION
from memkit.transfer.records import VERSION
from tests.support.stores import contents, texts

FIXTURES = Path(__file__).parent.parent / "fixtures"
ADA = {"user_id": "ada"}
CHAT = ADA | {"session_id": "chat"}


def test_the_current_formats_have_fixtures():
    assert (FIXTURES / f"store-{REVISION}.sqlite").exists()
    assert (FIXTURES / f"export-{VERSION}.jsonl").exists()


@pytest.mark.parametrize("name", sorted(path.name for kind in ("store-*", "export-*") for path in FIXTURES.glob(kind)))
def test_a_file_from_an_earlier_version_opens_whole(name, db, open_memory, clock):
    if name.startswith("store"):
        shutil.copyfile(FIXTURES / name, db)
    memory = open_memory(max_turns=4)
    if name.startswith("export"):
        memory.import_(FIXTURES / name)

    assert memory.users() == ["ada", "bob"]
    assert memory.status().pending == 2
    assert memory.state(**CHAT) == {"cart": ["tea"]}
    assert contents(memory.history(**CHAT)) == [
        "Be brief.",
        "I live in Paris.",
        "I moved to Berlin.",
        "Schön! 🎉",
        "I play the cello.",
        "I have a dog named Rex.",
    ]

    # Of the two pending messages, one states a fact that was forgotten.
    paris, berlin, units, dog = memory.facts(include_replaced=True, **ADA)
    assert texts([paris, berlin, units]) == ["I live in Paris.", "I moved to Berlin.", "Prefers metric units."]
    assert (paris.replaced_by, paris.said_at, berlin.sources) == (berlin.id, clock.now - timedelta(days=400), ("m2",))
    assert (units.pinned, units.expires_at) == (True, clock.now + timedelta(days=90))
    assert "Rex" in dog.text
    assert memory.search("Which city is my home?", **ADA)[0].id == berlin.id

    summarized = memory.build_prompt("Next?", user_id="bob", session_id="long")
    assert summarized.tokens.summary and "QX-48213" in summarized.messages[0]["content"]
    imported_before = io.StringIO('[{"role": "user", "content": "I am allergic to peanuts."}]')
    assert memory.import_(imported_before, user_id="bob").messages == 0

    memory.append("Goodbye.", **CHAT)
    clock.advance(days=2)
    assert memory.sweep().sessions == 3
    assert texts(memory.facts(user_id="bob")) == ["I am allergic to peanuts."]

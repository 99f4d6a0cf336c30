"""The main job, with nothing shared between the steps but the store."""

import json
import sys

import pytest

from tests.support.commands import COMMAND, run_process

OPEN = """
import json, sys
from datetime import UTC, datetime, timedelta
from memkit import MemoryManager
settings = json.loads(sys.argv[1])
"""
FIRST_VISIT = """
with MemoryManager(clock=lambda: datetime.now(UTC) - timedelta(days=2), **settings) as memory:
    prompt = memory.build_prompt("I like iced lattes.", user_id="guest", session_id="first")
    memory.record(prompt, "Noted: iced latte.")
"""
SECOND_VISIT = """
with MemoryManager(**settings) as memory:
    def sent(question, user_id="guest"):
        return memory.build_prompt(question, user_id=user_id, session_id="second").messages
    print(json.dumps({
        "related": sent("What drink do I like?"),
        "unrelated": sent("What is the capital of Australia?"),
        "stranger": sent("What drink do I like?", "stranger"),
        "status": memory.status().model_dump(),
    }))
"""


@pytest.mark.parametrize(
    "settings",
    [{}, {"vector_store": "chroma", "embedder": "sentence-transformers/all-MiniLM-L6-v2"}],
    ids=["defaults", "chroma and sentence-transformers"],
)
def test_a_fact_outlives_its_swept_session_and_reaches_only_a_related_prompt(settings, tmp_path):
    def visit(script):
        return run_process(sys.executable, "-c", OPEN + script, json.dumps(settings), cwd=tmp_path).stdout

    visit(FIRST_VISIT)
    assert "Deleted 1 session, 2 messages" in run_process(*COMMAND, "sweep", cwd=tmp_path).stdout
    seen = json.loads(visit(SECOND_VISIT))

    assert "I like iced lattes." in seen["related"][-1]["content"]
    assert seen["unrelated"] == [{"role": "user", "content": "What is the capital of Australia?"}]
    assert seen["stranger"] == [{"role": "user", "content": "What drink do I like?"}]
    assert seen["status"].items() >= (settings | {"messages": 0, "pending": 0, "facts": 1}).items()

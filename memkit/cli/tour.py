"""What `memkit demo` runs. The café's lines are scripted; all that is shown about memory is computed."""

import tempfile
import textwrap
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from ..manager import MemoryManager
from ..settings import Settings
from .commands.sweep import describe_sweep
from .output import counted, print_table, say

_SYSTEM = "You are a café helper."
_PREFERENCE = ("I like iced lattes.", "Noted: iced latte.")
_RELATED = "What drink do I like?"
_UNRELATED = "What is the capital of Australia?"
_SMALL_TALK = (
    ("When does the kitchen close?", "The kitchen closes at nine, and the counter stays open until ten."),
    ("Is there a table free by the window?", "There is one for two people, just past the bookshelf."),
    ("What is the soup today?", "Roasted tomato with basil, served with a slice of sourdough."),
    ("Does the terrace have heaters?", "It does, and there are blankets in the basket by the door."),
)
_TURNS = 60
_WINDOW = 6


def run_tour() -> None:
    with tempfile.TemporaryDirectory(prefix="memkit-demo-") as folder:
        _remember_across_sessions(Path(folder, "cafe.db"))
        _compare_strategies(Path(folder))


def _open(path: Path, **settings: Any) -> MemoryManager:
    """On the defaults, so that MEMKIT_* variables cannot point the demo at a real service."""
    defaults = {name: field.default for name, field in Settings.model_fields.items()}
    return MemoryManager(path, **defaults | settings)


def _step(title: str) -> None:
    say(f"\n{title}", bold=True)


def _show(text: str) -> None:
    say(textwrap.indent(text, "   "))


def _turn(memory: MemoryManager, session_id: str, question: str, reply: str) -> int:
    prompt = memory.build_prompt(question, user_id="guest", session_id=session_id, system=_SYSTEM)
    memory.record(prompt, reply)
    return prompt.tokens.total


def _remember_across_sessions(path: Path) -> None:
    now = datetime.now(UTC) - timedelta(days=2)
    with _open(path, clock=lambda: now) as memory:
        memory.warm_up()
        say("1. A guest chats with a café's assistant", bold=True)
        _turn(memory, "first", *_PREFERENCE)
        for message in memory.history(user_id="guest", session_id="first"):
            _show(f"{message['role']}: {message['content']}")

        _step("2. Two days pass. The session has expired, and is swept")
        now += timedelta(days=2)
        _show(describe_sweep(memory.sweep()))
        _show(f"Left of the transcript: {counted(memory.status().messages, 'message')}")
        _show(f"In long-term memory: {' '.join(fact.text for fact in memory.facts(user_id='guest'))}")

        for title, question in (("3. A new session asks about it", _RELATED), ("4. An unrelated question", _UNRELATED)):
            prompt = memory.build_prompt(question, user_id="guest", session_id="second", system=_SYSTEM)
            _step(f"{title}. The model is sent")
            _show(textwrap.indent(prompt.messages[-1]["content"], "| ", lambda _: True))
            _show(f"{counted(len(prompt.facts), 'fact')} injected, {counted(prompt.tokens.facts, 'token')} of memory")


def _compare_strategies(folder: Path) -> None:
    _step(f"5. Prompt tokens for a {_TURNS}-turn chat, by strategy (max_turns={_WINDOW})")
    rows = []
    for strategy in ("full", "window", "summary"):
        with _open(folder / f"{strategy}.db", strategy=strategy, max_turns=_WINDOW, summary_tokens=150) as memory:
            chat = [_PREFERENCE, *islice(cycle(_SMALL_TALK), _TURNS - 1)]
            bill = [_turn(memory, "long", *turn) for turn in chat]
            asked = memory.build_prompt(_RELATED, user_id="guest", session_id="long", system=_SYSTEM)
        known = any(_PREFERENCE[0] in message["content"] for message in asked.messages)
        source = "from long-term memory" if asked.facts else "from the session" if known else "lost"
        rows.append((strategy, bill[0], bill[19], bill[-1], sum(bill), source))
    drink = "the drink from turn 1"
    print_table(("strategy", "turn 1", "turn 20", f"turn {_TURNS}", "all turns", drink), rows, wrap=drink)

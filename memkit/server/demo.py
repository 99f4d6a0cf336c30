"""The inspector on a temporary store of model-written sample data."""

import tempfile
import tomllib
from datetime import timedelta
from pathlib import Path

from ..manager import MemoryManager
from .running import serve

_SAMPLE = Path(__file__).parent / "sample.toml"


def serve_demo(port: int) -> None:
    """Serve until Ctrl-C, then delete the store."""
    sample = tomllib.loads(_SAMPLE.read_text(encoding="utf-8"))
    with tempfile.TemporaryDirectory(prefix="memkit-demo-") as folder:
        # The window is short, so that a short session has a summary. The environment's services get no sample data.
        settings = {"max_turns": 8, "summary_tokens": 160, "llm": None, "vector_store": "exact"}
        with MemoryManager(Path(folder, "demo.db"), **settings) as memory:
            for session in sample["sessions"]:
                _hold(memory, **session)
            for fact in sample["facts"]:
                memory.remember(**fact)
            print("Store:     model-written sample data, deleted when you stop this with Ctrl-C")
            serve(memory, port=port, start_at=sample["start_at"])


def _hold(memory: MemoryManager, user_id: str, session_id: str, days_ago: int, turns: list[list[str]]) -> None:
    """Have the conversation, so that its facts and summary are what memkit itself makes of it."""
    started = memory.settings.now() - timedelta(days=days_ago, minutes=2 * len(turns))
    for n, (question, reply) in enumerate(turns):
        memory.build_prompt(question, user_id=user_id, session_id=session_id)
        turn = [{"role": "user", "content": question}, {"role": "assistant", "content": reply}]
        memory.append(turn, user_id=user_id, session_id=session_id, at=started + timedelta(minutes=2 * n))
    if days_ago:
        memory.delete_session(user_id=user_id, session_id=session_id)

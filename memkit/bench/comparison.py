"""memkit on the user's own settings, beside the baselines."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from pydantic import ValidationError
from rich.console import Console
from rich.progress import track

from ..errors import InvalidInput
from ..recall.vector_stores import EMBEDDED_CHROMA, EXACT
from ..settings import Settings
from .cases import Case
from .scoring import score
from .subject import Memkit
from .systems import Transcript

Step = TypeVar("Step")


def with_progress(steps: Sequence[Step], label: str) -> Iterable[Step]:
    """A bar on a terminal's standard error. It is drawn between steps only, so no thread competes with a timed call."""
    console = Console(stderr=True)
    return track(steps, label, console=console, auto_refresh=False, transient=True, disable=not console.is_terminal)


def compare(cases: Sequence[Case], **settings: Any) -> dict[str, dict[str, Any]]:
    """Each system's figures. The keywords and `MEMKIT_*` variables apply, except that the store is a temporary one."""
    try:
        own = Settings(**settings)
    except ValidationError as error:
        raise InvalidInput.from_validation("a setting", error) from None
    if own.vector_store not in (None, EXACT):  # a Chroma server is part of the real store
        settings["vector_store"] = EMBEDDED_CHROMA
    with TemporaryDirectory() as folder, closing(Memkit(Path(folder), **settings)) as memkit:
        results = {"memkit": score(memkit, with_progress(cases, "memkit"), own.count_tokens, own.memory_tokens)}
    # max_turns counts the question's own turn.
    for name, turns in {"no memory": 0, "window only": own.max_turns - 1, "full history": None}.items():
        results[name] = score(Transcript(turns), with_progress(cases, name), own.count_tokens, None)
    return results

"""Session and long-term memory for LLM applications."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .errors import Conflict as Conflict
    from .errors import EmbedderError as EmbedderError
    from .errors import EmbedderMismatch as EmbedderMismatch
    from .errors import ExtractionError as ExtractionError
    from .errors import InvalidInput as InvalidInput
    from .errors import LLMError as LLMError
    from .errors import MemkitError as MemkitError
    from .errors import MissingExtra as MissingExtra
    from .errors import NotFound as NotFound
    from .errors import PromptTooLarge as PromptTooLarge
    from .errors import StorageError as StorageError
    from .facts.fact import Fact as Fact
    from .manager import MemoryManager as MemoryManager
    from .messages import Message as Message
    from .prompt.prompt import Prompt as Prompt
    from .session.transcripts import SessionInfo as SessionInfo
    from .session.transcripts import StoredMessage as StoredMessage
    from .settings import Settings as Settings
    from .status import Status as Status
    from .storage.users import Erased as Erased
    from .tokens import estimate_tokens as estimate_tokens
    from .tokens import tiktoken_counter as tiktoken_counter
    from .transfer.report import Transferred as Transferred
    from .upkeep import SweepReport as SweepReport

# Names load on first use, so that `memkit --help` does not wait for SQLAlchemy and NumPy.
_EXPORTS = {
    "errors": "Conflict EmbedderError EmbedderMismatch ExtractionError InvalidInput LLMError MemkitError MissingExtra "
    "NotFound PromptTooLarge StorageError",
    "facts.fact": "Fact",
    "manager": "MemoryManager",
    "messages": "Message",
    "prompt.prompt": "Prompt",
    "session.transcripts": "SessionInfo StoredMessage",
    "settings": "Settings",
    "status": "Status",
    "storage.users": "Erased",
    "tokens": "estimate_tokens tiktoken_counter",
    "transfer.report": "Transferred",
    "upkeep": "SweepReport",
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)

    def __dir__() -> list[str]:
        return __all__

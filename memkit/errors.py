"""Every error that memkit raises on purpose. No message quotes a user's text."""

import importlib
from types import ModuleType

from pydantic import ValidationError


class MemkitError(Exception):
    """The base of all the others."""


class InvalidInput(MemkitError, ValueError):
    """An argument or setting is malformed or past a limit. Nothing was stored."""

    @classmethod
    def from_validation(cls, subject: str, error: ValidationError) -> "InvalidInput":
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}".removeprefix(": ") for e in error.errors()[:3])
        return cls(f"{subject} is not valid: {'; '.join(problems)}")


class NotFound(MemkitError, LookupError):
    """This user has no such fact or session."""


class Conflict(MemkitError):
    """A write contradicts what is stored: a reused message id, or a turn from before an erasure."""


class PromptTooLarge(MemkitError):
    """The parts of a prompt that cannot be dropped exceed `max_prompt_tokens`."""


class StorageError(MemkitError):
    """The database or the vector store failed."""


class DamagedMessage(StorageError):
    """One stored message cannot be read. The rest of the store may be sound."""


class VectorStoreError(StorageError):
    """Chroma failed. It holds only copies, so nothing was lost."""


class EmbedderError(MemkitError):
    """The embedding model could not be loaded or run."""


class EmbedderMismatch(EmbedderError):
    """The store's vectors came from another model."""


class LLMError(MemkitError):
    """The language model failed, or its answer was unusable."""


class ExtractionError(MemkitError):
    """Some messages could not be learned from. They stay queued."""


class MissingExtra(MemkitError, ImportError):
    """An optional dependency is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f'{error.name} is not installed. It comes with memkit-llm[{extra}]: run pip install ".[{extra}]" in a clone'
        ) from error


def describe(error: BaseException) -> str:
    """A cause that is safe to log and store. Foreign exceptions may quote users' text, so only their type is given."""
    return str(error) if isinstance(error, MemkitError) else type(error).__name__

"""Works out which of a caller's messages the session already holds.

Messages are compared by position and never looked up by content, since people repeat themselves.
Here a turn is a list: the user's question, then its steps (the model's messages and the tool results).
"""

from itertools import takewhile

from ..formats.common import Json, calls_of, is_text, parts_of, text_of

Messages = list[Json]

_TURNS_COMPARED = 3


def split_turns(messages: Messages) -> list[Messages]:
    """Only the first turn can lack a question."""
    turns: list[Messages] = []
    for message in messages:
        if message["role"] == "user" or not turns:
            turns.append([])
        turns[-1].append(message)
    return turns


def has_question(turn: Messages) -> bool:
    return bool(turn[0]["role"] == "user")


def steps_of(turn: Messages) -> Messages:
    return turn[has_question(turn) :]


def awaits_model(steps: Messages) -> bool:
    """Whether these steps stop inside a tool loop."""
    return bool(steps) and (steps[-1]["role"] == "tool" or bool(steps[-1].get("tool_calls")))


def depth(earlier: list[Messages]) -> int:
    """How many stored turns it takes to place a request with these earlier turns."""
    return _TURNS_COMPARED + len(unanswered(earlier)) if earlier else 1


def unanswered(turns: list[Messages]) -> list[Messages]:
    """The questions at the end that have no reply."""
    return list(takewhile(lambda turn: not steps_of(turn), reversed(turns)))[::-1]


def shared_steps(ours: Messages, theirs: Messages) -> int:
    """How many steps two versions of a turn have in common."""
    return len(list(takewhile(lambda pair: _step(pair[0]) == _step(pair[1]), zip(ours, theirs, strict=False))))


def whole_steps(given: Messages, stored: Messages) -> Messages:
    """The steps of a stored turn that the caller goes on with. Stored replies win, since they lack no signature."""
    old, new = steps_of(stored), steps_of(given)
    if not has_question(given) and not (new[0]["role"] == "tool" and old and old[-1].get("tool_calls")):
        repeated = [n for n, step in enumerate(old) if _step(step) == _step(new[0])]
        new = old[: max(repeated, default=len(old))] + new
    elif not has_question(given):
        new = old + new
    shared = shared_steps(old, new)
    return [old[n] if n < shared and step["role"] == "assistant" else step for n, step in enumerate(new)]


def continues(earlier: list[Messages], current: Messages, stored: list[Messages], *, failed: bool) -> bool:
    """Whether the caller's current turn is the last stored one. `failed` says that its last model call did."""
    if not stored or not has_question(current):
        return bool(stored)
    if _question(current) != _question(stored[-1]):
        return False
    old, new = steps_of(stored[-1]), steps_of(current)
    shared = shared_steps(old, new)
    if shared == len(old) or any(step.get("tool_calls") for step in old[:shared]):
        return True
    if earlier and _end_alike(earlier, stored):
        return False  # the caller has that turn behind it, so this is the same question asked again
    has_history = any(has_question(turn) and steps_of(turn) for turn in earlier)
    return failed or (has_history and len(stored) > 1 and _end_alike([*earlier, current], stored))


def unstored(earlier: list[Messages], stored: list[Messages]) -> list[Messages]:
    """What the session lacks of the caller's earlier turns. Where the two have parted ways, the session stands."""
    if not stored:
        return earlier
    ours, theirs = [_question(turn) for turn in stored], [_question(turn) for turn in earlier]
    known = next((n for n in range(len(theirs), len(ours) - 1, -1) if theirs[n - len(ours) : n] == ours), None)
    if known is None:
        waiting = unanswered(earlier)
        known = len(earlier) - len(waiting)
        missing = waiting[len(unanswered(stored)) if waiting and _question(waiting[0]) in ours else 0 :]
    else:
        missing = earlier[known:]
    old = steps_of(stored[-1])
    if known and awaits_model(old) and theirs[known - 1] in (None, ours[-1]):
        steps = whole_steps(earlier[known - 1], stored[-1])
        if shared_steps(old, steps) == len(old) < len(steps):
            return [steps[len(old) :], *missing]
    return missing


def _end_alike(given: list[Messages], stored: list[Messages]) -> bool:
    return all(_question(a) == _question(b) for a, b in zip(reversed(given), reversed(stored), strict=False))


def _question(turn: Messages) -> object:
    if not has_question(turn):
        return None
    content = turn[0].get("content")
    media = [] if isinstance(content, str) else [part for part in parts_of(content) if not is_text(part)]
    return text_of(content).strip(), media


def _step(message: Json) -> object:
    return message.get("tool_call_id") or calls_of(message) or text_of(message.get("content")).strip()

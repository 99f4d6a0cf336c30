"""Extraction and the gate in other languages, on XPersona."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from memkit.bench.cases import Case, Session
from memkit.bench.comparison import with_progress
from memkit.bench.scoring import estimate

from .contenders import MemkitContender
from .report import table
from .running import RESULTS, Data, Results, run_script, save
from .sources import read
from .suites import START

_PERSONAS_PER_USER = 5  # so that a sentence has about twenty rivals
_MIN_OVERLAP = 0.4
_REQUESTS = Path(__file__).with_name("impersonal_requests.tsv")  # model-written: XPersona has no such requests


def restatement(sentence: str, turns: Sequence[str]) -> str | None:
    """The turn that has the most of a sentence's character pairs, if it has enough. No other label links the two."""
    own = _pairs(sentence)
    overlap = {turn: 2 * len(own & _pairs(turn)) / max(1, len(own) + len(_pairs(turn))) for turn in turns}
    best = max(overlap, key=overlap.__getitem__, default=None)
    return best if best and overlap[best] >= _MIN_OVERLAP else None


def measure_language(system: MemkitContender, language: str, chats: Sequence[Any]) -> dict[str, Any]:
    lines = (line.split("\t") for line in _REQUESTS.read_text(encoding="utf-8").splitlines())
    requests = [text for code, text in lines if code == language]
    values: dict[str, list[float]] = defaultdict(list)
    for start in range(0, len(chats), _PERSONAS_PER_USER):
        user = f"{language}{start}"
        # In each pair of turns, the second is the persona's.
        queries = {
            sentence: restatement(sentence, [reply for _, reply in chat["dialogue"]])
            for chat in chats[start : start + _PERSONAS_PER_USER]
            for sentence in chat["persona"]
        }
        values["Kept as facts"] += _kept(system, user, list(queries))
        for n, query in enumerate(queries.values()):
            if query:
                found = system.memory.search(query, user_id=user, limit=3)
                values["Found in top 3"].append(any(str(n) in fact.sources for fact in found))
                values["Injected"].append(any(str(n) in item.sources for item in system.ask(user, query).items))
        if system.stored(user):  # a store without facts has nothing to be silent about
            values["Silence"] += [not system.ask(user, request).text for request in requests]
    values["Junk"] += _kept(system, f"{language}-junk", requests)
    return {name: estimate(values[name]) for name in ("Kept as facts", "Found in top 3", "Injected", "Silence", "Junk")}


def measure(chats: Sequence[Any], embedder: str, personas: int) -> list[dict[str, Any]]:
    rows = []
    with TemporaryDirectory() as folder, closing(MemkitContender(Path(folder), embedder=embedder)) as system:
        for language in with_progress(sorted({chat["language"] for chat in chats}), embedder):
            own = [chat for chat in chats if chat["language"] == language][:personas]
            rows.append({"Embedder": embedder, "Language": language} | measure_language(system, language, own))
    return rows


def main(
    data: Data,
    personas: Annotated[int, typer.Option(min=1, help="How many in each language.")] = 30,
    results: Results = RESULTS,
) -> None:
    """Measure the multilingual embedder and the default one in each of XPersona's translations."""
    chats = read(data, "xpersona")
    rows = [row for embedder in ("multilingual", "default") for row in measure(chats, embedder, personas)]
    save(results, "languages", {"title": "Other languages", "rows": rows})
    print(table(rows))


def _kept(system: MemkitContender, user: str, texts: Sequence[str]) -> list[bool]:
    """Say each text in a session of its own, under its position as id. Which of them yield a fact?"""
    sessions = [
        Session(START + timedelta(hours=n), [{"role": "user", "id": str(n), "content": text}])
        for n, text in enumerate(texts)
    ]
    system.learn(user, Case(sessions, [], START + timedelta(days=30)))
    cited = {source for fact in system.memory.facts(user_id=user, include_replaced=True) for source in fact.sources}
    return [str(n) in cited for n in range(len(texts))]


def _pairs(text: str) -> set[str]:
    letters = "".join(filter(str.isalnum, text.lower()))
    return {letters[n : n + 2] for n in range(len(letters) - 1)}


if __name__ == "__main__":
    run_script(main)

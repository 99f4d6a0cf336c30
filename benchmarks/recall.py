"""Recall, silence and speed on a public data set, from one pass over it for each system."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from memkit.bench.cases import Case, Question
from memkit.bench.comparison import with_progress
from memkit.bench.scoring import recall, score
from memkit.bench.systems import Injected

from .answers import Examiner
from .contenders import CONTENDERS
from .peers import BUDGET, Contender, count_tokens
from .report import recall_tables
from .running import RESULTS, Data, Results, check_names, in_own_process, run_script, save
from .suites import SUITES

OTHER_BUDGETS = (125, 250, 1000, 2000)


def turn_recall(question: Question, ranking: Sequence[str], k: int) -> float:
    """The share of evidence messages among the first `k`."""
    return len(question.evidence.keys() & ranking[:k]) / len(question.evidence)


def has_all_sessions(case: Case, question: Question, ranking: Sequence[str], k: int) -> bool:
    """Whether every evidence session is among the first `k`. A session ranks where its best message does."""
    session_of = {message["id"]: n for n, session in enumerate(case.sessions) for message in session.messages}
    return question.sessions <= set(list(dict.fromkeys(session_of[message_id] for message_id in ranking))[:k])


def probe(
    system: Contender, examiner: Examiner | None, user: str, case: Case, question: Question, injected: Injected
) -> dict[str, float]:
    ranking, blocks = system.explore(user, question.text, OTHER_BUDGETS)
    figures = {f"recall_in_{budget}": recall(question, blocks[budget], count_tokens, budget) for budget in blocks}
    figures["turn_recall_at_10"] = turn_recall(question, ranking, 10)
    if question.sessions:
        figures["session_recall_at_5"] = has_all_sessions(case, question, ranking, 5)
    if examiner:
        figures["answers"] = examiner.is_answered(case, question, injected)
    return figures


def measure(
    name: str, cases: Sequence[Case], probed: bool = True, examine: Callable[[], Examiner] | None = None
) -> dict[str, Any]:
    with TemporaryDirectory() as folder, closing(CONTENDERS[name](Path(folder))) as system:
        further = partial(probe, system, examine() if examine else None) if probed else None
        return score(system, with_progress(cases, name), count_tokens, BUDGET, further)


def main(
    suite: Annotated[str, typer.Argument(help=", ".join(SUITES))],
    systems: Annotated[list[str], typer.Argument(help=", ".join(CONTENDERS))],
    data: Data,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the first N users.")] = None,
    endpoint: Annotated[str | None, typer.Option(help="An OpenAI-compatible base URL, to score answers.")] = None,
    model: Annotated[str | None, typer.Option(help="The endpoint's model. Its key is $BENCHMARK_API_KEY.")] = None,
    results: Results = RESULTS,
) -> None:
    """Score memkit and its peers on a public data set, after every session was swept."""
    check_names([suite], SUITES)
    check_names(systems, CONTENDERS)
    if bool(endpoint) != bool(model) or (endpoint and not endpoint.startswith(("http://", "https://"))):
        raise typer.BadParameter("to score answers, give both --model and --endpoint, an http(s) URL")
    examine = partial(Examiner, endpoint, model, os.environ.get("BENCHMARK_API_KEY")) if endpoint and model else None
    cases = list(islice(SUITES[suite](data), limit))
    name = f"{suite}-first-{limit}" if limit else suite
    scores: dict[str, Any] = {}
    result = {"suite": suite, "limit": limit, "budget": BUDGET, "answered_by": model, "systems": scores}
    for system in systems:
        scores[system] = in_own_process(measure, system, cases, True, examine)
        save(results, f"recall-{name}", result)  # after each, so that a later failure loses nothing
    print(recall_tables(result))


if __name__ == "__main__":
    run_script(main)

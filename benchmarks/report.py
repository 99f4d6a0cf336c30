"""Prints the JSON results as Markdown."""

from collections.abc import Mapping, Sequence
from typing import Any

from memkit.bench.scoring import describe_estimate

from .running import RESULTS, Results, load, run_script

_QUALITY = {"recall": "Recall", "silence": "Silence", "stale": "Stale", "tokens": "Tokens", "kept": "Kept"}
_RANKING = {
    "turn_recall_at_10": "Turn recall@10",
    "session_recall_at_5": "All sessions@5",
    "answers": "Answers",
    "median_ms": "Median ms",
    "p99_ms": "p99 ms",
    "turns_per_s": "Turns learned/s",
}
_NAMES = {"bm25": "BM25", "chroma": "Chroma by hand", "mem0": "mem0, no LLM"}


def system_name(system: str) -> str:
    return _NAMES.get(system, system)


def table(rows: Sequence[Mapping[str, Any]]) -> str:
    """Columns that are empty throughout are left out, and so are series, which are for plots."""
    cells = (cell for row in rows for cell in row.items())
    columns = list(dict.fromkeys(name for name, value in cells if not isinstance(value, list | None)))
    lines = [columns, ["---"] * len(columns), *([_cell(row.get(name)) for name in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def recall_tables(result: Mapping[str, Any]) -> str:
    systems = {system_name(system): figures for system, figures in result["systems"].items()}
    first = next(iter(systems.values()))
    parts = [f"{first['users']} users, {first['questions']:,} questions that need memory, {result['budget']} tokens."]
    if result["answered_by"]:
        parts.append(f"Answered and judged by {result['answered_by']}.")
    for columns in (_QUALITY, _RANKING):
        rows = [
            {"System": name} | {label: figures.get(key) for key, label in columns.items()}
            for name, figures in systems.items()
        ]
        parts.append(table(rows))
    if len(first["by_kind"]) > 1:
        rows = [
            {"Recall by kind": kind, "Questions": figure["n"]}
            | {name: figures["by_kind"][kind]["mean"] for name, figures in systems.items()}
            for kind, figure in first["by_kind"].items()
        ]
        parts.append(table(rows))
    return "\n\n".join(parts)


def targets_table(results: Sequence[Mapping[str, Any]]) -> str:
    targets = [target for result in results for target in result.get("targets", ())]
    rows = [
        {"Target": t["what"], "Wanted": t["wanted"], "Measured": t["value"], "Met": "yes" if t["met"] else "**no**"}
        for t in targets
    ]
    return table(rows) if rows else ""


def markdown(results: Mapping[str, Any]) -> str:
    runs = [result["run"] for result in results.values()]
    software = {f"{name} {version}" for run in runs for name, version in run["software"].items()}
    parts = list(dict.fromkeys(f"Measured on {run['date']}: {run['hardware']}." for run in runs))
    parts.append(f"Software: {', '.join(sorted(software))}.")
    if targets := targets_table(list(results.values())):
        parts += ["### Speed targets", targets]
    for result in results.values():
        if "suite" in result:
            title = f"Recall on `{result['suite']}`" + (f", first {result['limit']} users" if result["limit"] else "")
            parts += [f"### {title}", recall_tables(result)]
        else:
            parts += [f"### {result['title']}", table(result["rows"])]
        run = result["run"]
        parts.append(f"`{run['command']}`" + (f", with {', '.join(run['variables'])} set" if run["variables"] else ""))
    return "\n\n".join(parts)


def main(results: Results = RESULTS) -> None:
    """Print the tables of docs/benchmarks.md."""
    print(markdown(load(results)))


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.2f}"
    if isinstance(value, int):
        return f"{value:,}"
    return value if isinstance(value, str) else describe_estimate(value)


if __name__ == "__main__":
    run_script(main)

"""Draws the JSON results."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from memkit import NotFound

from .recall import OTHER_BUDGETS
from .report import system_name
from .running import RESULTS, Results, load, run_script

# Colours that stay apart for colour-blind readers, and a marker each for print.
_BLUE, _GREEN, _ORANGE, _PINK = "#0072b2", "#009e73", "#e69f00", "#cc79a7"
_SYSTEM_STYLES = {"memkit": (_BLUE, "o"), "bm25": (_GREEN, "s"), "chroma": (_ORANGE, "^"), "mem0": (_PINK, "D")}
_STRATEGY_STYLES = {"summary": (_BLUE, "-"), "window": (_ORANGE, "--"), "full": (_PINK, "-.")}
_SIZES = {
    "session": ("Messages", "Messages in the session"),
    "users": ("Users", "Users in the store"),
    "facts": ("Facts", "Facts of one user"),
}


def recall_by_budget(folder: Path) -> Figure:
    # Of a suite's runs, the one with the most users.
    runs = sorted(load(folder, "recall-").values(), key=lambda run: (run["suite"], _users(run)))
    suites = {run["suite"]: run for run in runs}
    if not suites:
        raise NotFound(f"there are no recall results in {folder}; run benchmarks.recall first")
    figure, panels = _panels("Recall against token budget, with 95% intervals", len(suites))
    for axes, (suite, run) in zip(panels, suites.items(), strict=True):
        budgets = sorted([*OTHER_BUDGETS, run["budget"]])
        for system, figures in run["systems"].items():
            points = [figures["recall" if n == run["budget"] else f"recall_in_{n}"] for n in budgets]
            mean, low, high = ([point[part] for point in points] for part in ("mean", "low", "high"))
            colour, marker = _SYSTEM_STYLES[system]
            # Markers are hollow, so that systems that tie both show.
            axes.plot(budgets, mean, color=colour, marker=marker, fillstyle="none", label=system_name(system))
            axes.fill_between(budgets, low, high, color=colour, alpha=0.12, linewidth=0)
        _logarithmic(axes, budgets)
        axes.set(title=f"{suite}, {_users(run)} users", xlabel="Budget (tokens)", ylim=(0, 1.04))
        axes.legend(loc="lower right", frameon=False)
    panels[0].set_ylabel("Evidence that reached the prompt")
    return figure


def tokens_by_strategy(folder: Path) -> Figure:
    figure, [axes] = _panels("Tokens sent in each turn, by strategy", 1)
    for row in _rows(folder, "tokens"):
        colour, line = _STRATEGY_STYLES[row["Strategy"]]
        axes.plot(range(1, len(row["series"]) + 1), row["series"], color=colour, linestyle=line, label=row["Strategy"])
    axes.set(xlabel="Turn", ylabel="Tokens in the prompt", ylim=(0, None))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.legend(frameon=False)
    return figure


def latency_by_size(folder: Path) -> Figure:
    figure, panels = _panels("build_prompt latency against size, once warm", len(_SIZES))
    for axes, (name, (column, label)) in zip(panels, _SIZES.items(), strict=True):
        rows = _rows(folder, name)
        sizes = [row[column] for row in rows]
        axes.plot(sizes, [row["Median ms"] for row in rows], color=_BLUE, marker="o", label="median")
        axes.plot(sizes, [row["p99 ms"] for row in rows], color=_ORANGE, marker="^", linestyle="--", label="p99")
        _logarithmic(axes, sizes)
        axes.set_xlabel(label)
    panels[0].set(ylabel="Milliseconds", ylim=(0, None))
    panels[0].legend(loc="lower right", frameon=False)
    return figure


def main(
    results: Results = RESULTS, images: Annotated[Path, typer.Option(help="Where to write.")] = Path("docs/images")
) -> None:
    """Draw the three plots of docs/benchmarks.md."""
    for draw in (recall_by_budget, tokens_by_strategy, latency_by_size):
        figure, path = draw(results), images / f"{draw.__name__.replace('_', '-')}.png"
        images.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=130)
        print(path)


def _panels(title: str, count: int) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(max(7, 3.7 * count), 3.9), layout="constrained")
    figure.suptitle(title)
    panels = list(figure.subplots(1, count, sharey=True, squeeze=False)[0])
    for axes in panels:
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _logarithmic(axes: Axes, ticks: list[int]) -> None:
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.minorticks_off()


def _rows(folder: Path, name: str) -> Any:
    if (result := load(folder, "speed-").get(name)) is None:
        raise NotFound(f"there is no {name} result in {folder}; run python -m benchmarks.speed {name}")
    return result["rows"]


def _users(run: Mapping[str, Any]) -> int:
    return int(next(iter(run["systems"].values()))["users"])


if __name__ == "__main__":
    run_script(main)

import json
from dataclasses import asdict

import pytest

from benchmarks import plots, report, running
from benchmarks.speed import stores
from benchmarks.speed.__main__ import MEASUREMENTS
from benchmarks.speed.plan import Plan, at_least, at_most
from memkit import MemoryManager

TINY = Plan(
    peers=(),
    calls=2,
    launches=1,
    turns=3,
    messages=(2, 4),
    users=(2, 3),
    facts=(10, 11),
    exported=(2, 3),
    expired=(40,),
)


def test_a_copied_user_is_as_good_as_a_real_one():
    with stores.new_store(12) as path:
        stores.copy_user(path, 3)
        with MemoryManager(path) as memory:
            assert memory.users() == ["user0", "user1", "user2"]
            assert [fact.text for fact in memory.facts(user_id="user2")] == stores.statements(12)
            assert memory.search(stores.statements(5)[-1], user_id="user2")[0].text == stores.statements(5)[-1]
    assert len(set(stores.statements(10_000))) == 10_000


def test_a_missed_target_is_shown_as_missed():
    lines = report.targets_table([{"targets": [at_least("a", 9.9, 10), at_most("b", 1.31, 1.3), at_most("c", 1, 2)]}])
    assert [line.split("|")[-2].strip() for line in lines.splitlines()[2:]] == ["**no**", "**no**", "yes"]


@pytest.mark.parametrize(
    ("name", "column", "expected"),
    [
        ("record", "Call", ["`build_prompt`", "`record`"]),
        ("sweep", "Sessions", [40]),
        ("async", "Facts", [10, 11]),
        ("export", "Users", [2, 3]),
        ("import", "Users", [2, 3]),
        ("erase", "Users", [2, 3]),
    ],
)
def test_a_measurement_covers_the_planned_sizes(name, column, expected):
    assert [row[column] for row in MEASUREMENTS[name](TINY).rows] == expected


def test_growth_is_saved_and_plotted_as_measured(tmp_path):
    for name in ("session", "users", "facts", "tokens"):
        running.save(tmp_path, f"speed-{name}", asdict(MEASUREMENTS[name](TINY)))
    medians = [axes.lines[0] for axes in plots.latency_by_size(tmp_path).axes]
    assert [list(line.get_xdata()) for line in medians] == [[2, 4], [2, 3], [10, 11]]
    saved = json.loads((tmp_path / "speed-tokens.json").read_text())["rows"]
    drawn = plots.tokens_by_strategy(tmp_path).axes[0].lines
    assert [list(line.get_ydata()) for line in drawn] == [row["series"] for row in saved]
    assert "series" not in report.markdown(running.load(tmp_path))

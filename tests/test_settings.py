import re
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from memkit import InvalidInput, Settings


async def _async_function(_):
    return ""


def test_the_environment_is_read_and_keywords_win(monkeypatch):
    given = {"STRATEGY": "window", "MAX_TURNS": "6", "EMBEDDER": "org/model", "SESSION_TTL": "none", "DB": ""}
    for name, value in (given | {"LLM": "http://127.0.0.1:1/v1", "LLM_MODEL": "small"}).items():
        monkeypatch.setenv(f"MEMKIT_{name}", value)
    settings = Settings(max_turns=9)
    assert (settings.strategy, settings.max_turns, settings.session_ttl) == ("window", 9, None)
    assert (settings.db, settings.embedder, settings.llm) == ("memkit.db", "org/model", "http://127.0.0.1:1/v1")


@pytest.mark.parametrize(("given", "seconds"), [("90", 90), ("5m", 300), ("1h30m", 5400), ("P1D", 86400), (2.5, 2.5)])
def test_durations(given, seconds):
    assert Settings(session_ttl=given).session_ttl == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    "options",
    [
        {"strategy": "newest"},
        {"max_turns": 0},
        {"memory_tokens": -1},
        {"session_ttl": "soon"},
        {"session_ttl": timedelta(0)},
        {"session_ttl": timedelta.max},
        {"count_tokens": str.split},
        {"embedder": 5},
        {"embedder": ""},
        {"embedder": _async_function},
        {"llm": _async_function},
        {"llm": "a-model-name"},
        {"llm": "http://127.0.0.1:1/v1"},
        {"vector_store": "other"},
        {"max_tokens": 5},
    ],
    ids=lambda options: next(iter(options)),
)
def test_a_bad_setting_is_named(open_memory, options):
    with pytest.raises(InvalidInput, match=next(iter(options))):
        open_memory(**options)


def test_credentials_are_not_shown():
    url = "://ana:hunter2@127.0.0.1:1/x"
    assert "hunter2" not in repr(
        Settings(db=f"postgresql{url}", llm=f"http{url}", llm_model="m", llm_api_key="hunter2")
    )


def test_a_folder_can_be_given_as_a_path(tmp_path):
    assert Settings(embedder=tmp_path).embedder == str(tmp_path)


def test_a_naive_clock_is_local_time():
    moment = datetime(2026, 3, 10, 9)
    assert Settings(clock=lambda: moment).now() == moment.astimezone()


def test_the_manual_lists_every_setting():
    page = (Path(__file__).parents[1] / "docs" / "settings.md").read_text()
    assert set(re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE)) == set(Settings.model_fields)

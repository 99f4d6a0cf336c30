import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "adapters.md"


def test_every_example_runs_and_gives_its_model_the_fact(providers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    namespace = {}
    for block in blocks:
        exec(compile(block, PAGE.name, "exec"), namespace)
    assert len(providers.requests) == len(blocks) - 2  # the set-up and MCP call no model
    assert all("peanuts" in request.questions[-1] for request in providers.requests)

import subprocess
import sys

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
# Half of the generated requests are about data that exists, so that they get past "not found". None deletes it.
HOOKS = """
import zlib
import schemathesis

@schemathesis.hook
def before_call(context, case, kwargs):
    if case.method.upper() == "DELETE":
        if isinstance(case.query, dict) and case.query.get("user_id") == "ana":
            case.query["user_id"] = "bob"
    elif zlib.crc32(repr((case.query, case.body, case.path_parameters)).encode()) % 2:
        for part in (case.query, case.body, case.path_parameters):
            if isinstance(part, dict):
                part.update({{name: value for name, value in {known}.items() if isinstance(part.get(name), str)}})
"""


def test_generated_requests_get_no_server_error_and_answers_match_the_spec(
    api, memory, chat, token, tmp_path, monkeypatch
):
    chat(memory, 2)
    known = {"user_id": "ana", "session_id": "s1", "fact_id": memory.remember("I drink tea.", user_id="ana").id}
    (tmp_path / "hooks.py").write_text(HOOKS.format(known=known))
    monkeypatch.setenv("SCHEMATHESIS_HOOKS", str(tmp_path / "hooks.py"))
    options = f"--checks={CHECKS} --phases=fuzzing --max-examples=20 --seed=1 --generation-database=none --no-color"
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "run",
        str(api.base_url.join("/openapi.json")),
        *options.split(),
    ]
    command += ["--suppress-health-check=all", "--header", f"Authorization: Bearer {token}"]

    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert run.returncode == 0, run.stdout + run.stderr
    metrics = api.get("/metrics").text
    for operation in ("build_prompt", "edit_fact", "inspect_session"):
        assert f'operation="{operation}",status="200"' in metrics
    assert 'status="5' not in metrics

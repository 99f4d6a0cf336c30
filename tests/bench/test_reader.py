import json

import pytest

from memkit import InvalidInput
from memkit.bench.reader import read_cases

SESSION = {
    "user": "ana",
    "at": "2026-03-01T09:00:00Z",
    "messages": [{"role": "user", "id": "m1", "content": "I live in Málaga.\u2028Really."}],
}
QUESTION = {"user": "ana", "question": "Where do I live?", "evidence": ["m1"], "answer": "Málaga"}


@pytest.fixture
def write(tmp_path):
    def write(*lines, encoding="utf-8", newline="\n"):
        text = "\n".join(line if isinstance(line, str) else json.dumps(line, ensure_ascii=False) for line in lines)
        (path := tmp_path / "suite.jsonl").write_text(text, encoding=encoding, newline=newline)
        return path

    return write


def test_lines_may_come_in_any_order(write):
    parts = [{"type": "text", "text": "Hello."}]
    earlier = SESSION | {"at": "2026-02-01T09:00:00Z", "messages": [{"role": "user", "content": parts}]}
    [case] = read_cases(write(QUESTION, SESSION, earlier, SESSION | {"user": "never asked"}))
    assert case.said() == ["Hello.", "I live in Málaga.\u2028Really."]
    assert case.asked_at > case.sessions[-1].at
    assert case.questions[0].evidence["m1"].words == {"málaga"}


def test_a_file_saved_on_windows_reads_the_same(write):
    plain = read_cases(write(SESSION, QUESTION))
    assert read_cases(write(SESSION, "", QUESTION, "", encoding="utf-8-sig", newline="\r\n")) == plain


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"user": "ana",', "one whole JSON object"),
        ("[1]", "expected an object"),
        (QUESTION | {"evidence": ["m7"]}, "no message with the id 'm7'"),
        (QUESTION | {"outdated": ["m1"]}, "both evidence and outdated"),
        (QUESTION | {"user": "bo"}, "'bo' has no session"),
        (QUESTION | {"question": " "}, "question"),
        (QUESTION | {"anwser": "x"}, "anwser"),
        ({"user": "ana", "question": "Where?"}, "evidence"),
        (SESSION, "already has a message with the id 'm1'"),
        (SESSION | {"at": "01/02/2026"}, "ISO 8601"),
        (SESSION | {"messages": [{"role": "human", "content": "Málaga"}]}, "role"),
    ],
)
def test_a_bad_line_is_named_without_quoting_the_user(write, line, cause):
    with pytest.raises(InvalidInput, match=f"line 3: .*{cause}") as raised:
        read_cases(write(SESSION, QUESTION, line))
    assert "Málaga" not in str(raised.value)


def test_evidence_without_text_is_refused(write):
    with pytest.raises(InvalidInput, match=r"line 2: .*no text"):
        read_cases(write(SESSION | {"messages": [{"role": "user", "id": "m1", "text": "misnamed"}]}, QUESTION))


def test_unusable_files_are_refused(write, tmp_path):
    with pytest.raises(InvalidInput, match="no questions"):
        read_cases(write(SESSION))
    with pytest.raises(InvalidInput, match="not UTF-8"):
        read_cases(write(SESSION, QUESTION, encoding="utf-16"))
    with pytest.raises(InvalidInput, match="cannot read"):
        read_cases(tmp_path / "absent.jsonl")

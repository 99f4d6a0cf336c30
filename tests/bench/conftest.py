import json
import lzma

import pytest


def _write(path, value, *, lines=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(item) + "\n" for item in value) if lines else json.dumps(value))


def _turn(dia_id, speaker, text, **more):
    return {"dia_id": dia_id, "speaker": speaker, "text": text} | more


def _haystack(question_id, kind, sessions):
    return {
        "question_id": question_id,
        "question_type": kind,
        "question": "Where do I live?",
        "answer": "Bergen",
        "question_date": "2023/06/01 (Thu) 10:00",
        "haystack_dates": [f"2023/05/{day} (Mon) 09:00" for day, *_ in sessions],
        "haystack_session_ids": [session_id for _, session_id, *_ in sessions],
        "answer_session_ids": [session_id for _, session_id, *_ in sessions if "answer" in session_id],
        "haystack_sessions": [
            [{"role": role, "content": text, "has_answer": "answer" in session_id}]
            for _, session_id, role, text in sessions
        ],
    }


@pytest.fixture
def originals(tmp_path):
    """Model-written miniatures, laid out as each data set's download is."""
    data = tmp_path / "data"
    conversation = {
        "speaker_a": "Ida",
        "speaker_b": "Bo",
        "session_1_date_time": "1:56 pm on 8 May, 2023",
        "session_1": [
            _turn("D1:1", "Ida", "I adopted a parrot named Mango."),
            _turn("D1:2", "Bo", "I work as a welder.", blip_caption="a photo of a bridge"),
        ],
    }
    questions = [
        {"question": "What is Ida's parrot named?", "answer": "Mango", "evidence": ["D1:1; D9:9"], "category": 4},
        {"question": "What is Bo's parrot named?", "adversarial_answer": "Mango", "evidence": ["D1:1"], "category": 5},
    ]
    _write(data / "locomo/data/locomo10.json", [{"conversation": conversation, "qa": questions}] * 2)
    moved = [
        (22, "answer_2", "user", "I live in Bergen."),
        (15, "filler", "user", "What is a fjord?"),
        (10, "empty", "user", " "),
        (11, "answer_1", "user", "I live in Tromsø."),
    ]
    haystacks = [
        _haystack("a", "knowledge-update", moved),
        _haystack("a_abs", "multi-session", moved),
        _haystack("b", "single-session-assistant", [(11, "answer_1", "assistant", "You live in Bergen.")]),
    ]
    _write(data / "longmemeval_s_cleaned.json", haystacks)
    for topic in range(20):
        items = [{"preference": f"I like topic{topic} item{n}.", "question": "Any ideas?"} for n in range(30)]
        _write(data / f"PrefEval/benchmark_dataset/explicit_preference/topic{topic:02}.json", items)
    chats = [{"dialog": [{"text": f"Hello {n}."}, {"text": "Hi."}]} for n in range(300)]
    _write(data / "msc/msc_personasummary/session_1/test.txt", chats, lines=True)
    tasks = [{"category": "math", "turns": ["Solve 2x = 6."]}, {"category": "roleplay", "turns": ["Be a pirate."]}]
    _write(data / "FastChat/fastchat/llm_judge/data/mt_bench/question.jsonl", tasks, lines=True)
    _write(data / "NQ-open.dev.jsonl", [{"question": f"who won in {1900 + n}"} for n in range(58)], lines=True)
    _write(data / "oos-eval/data/data_full.json", {"test": [["flip a coin", "flip_coin"], ["my balance", "balance"]]})
    persona = {"persona": ["I have a dog named Rex."], "dialogue": [["Hello.", "I have a dog named Rex, and you?"]]}
    _write(data / "Xpersona/dataset/Fr_persona_split_test_human_annotated.json", [persona])
    return data


@pytest.fixture
def pack(tmp_path):
    def write(**data_sets):
        (folder := tmp_path / "packed").mkdir()
        for name, value in data_sets.items():
            (folder / f"{name}.json.xz").write_bytes(lzma.compress(json.dumps(value).encode()))
        return folder

    return write

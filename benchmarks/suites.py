"""Public data sets as cases: what a user said, and what they ask later."""

import math
import random
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path
from typing import Any

from memkit.bench.cases import Case, Question, Session
from memkit.bench.words import key_words, words

from .sources import read

START = datetime(2026, 1, 5, 9, tzinfo=UTC)
_ADVERSARIAL = 5  # LoCoMo's category of questions that have no answer
_TOPICS_PER_USER, _CHATS_PER_USER, _USERS_PER_TOPIC = 10, 5, 30


def impersonal(data: Path, count: int, seed: int) -> list[Question]:
    return [Question(text) for text in random.Random(seed).sample(read(data, "impersonal"), count)]


def locomo(data: Path) -> Iterator[Case]:
    """Two named people talk in one user's memory; the questions name them."""
    for seed, sample in enumerate(read(data, "locomo")):
        chat = sample["conversation"]
        sessions = [
            Session(_time(chat[f"{key}_date_time"], "%I:%M %p on %d %B, %Y"), [_named_turn(turn) for turn in turns])
            for key, turns in chat.items()
            if isinstance(turns, list)
        ]
        said = {message["id"]: message["content"] for _, messages in sessions for message in messages}
        questions = []
        for item in sample["qa"]:
            ids = [id_ for id_ in re.findall(r"D\d+:\d+", " ".join(item["evidence"])) if id_ in said]
            if ids and item["category"] != _ADVERSARIAL:
                text, answer = item["question"], str(item["answer"])
                evidence = {id_: key_words(said[id_], text, answer) for id_ in ids}
                questions.append(Question(text, evidence, f"category {item['category']}", answer))
        yield Case(sessions, questions + impersonal(data, 60, seed), sessions[-1].at + timedelta(days=1))


def longmemeval(data: Path) -> Iterator[Case]:
    """Answerable questions whose evidence the user stated. Ids are opaque, as the originals give the label away."""
    for sample in read(data, "longmemeval_s"):
        text, answer, kind = sample["question"], str(sample["answer"]), sample["question_type"]
        haystack = zip(
            map(_haystack_time, sample["haystack_dates"]),
            sample["haystack_session_ids"],
            sample["haystack_sessions"],
            strict=True,
        )
        sessions: list[Session] = []
        stated, labelled = dict[str, str](), set[int]()
        for s, (at, session_id, turns) in enumerate(sorted(haystack, key=lambda session: session[0])):
            numbered = {f"m{s}-{t}": turn for t, turn in enumerate(turns) if turn["content"].strip()}
            stated |= {id_: t["content"] for id_, t in numbered.items() if t.get("has_answer") and t["role"] == "user"}
            if numbered:
                if session_id in sample["answer_session_ids"]:
                    labelled.add(len(sessions))
                sessions.append(Session(at, [_message(t["role"], id_, t["content"]) for id_, t in numbered.items()]))
        if not stated or sample["question_id"].endswith("_abs"):
            continue
        evidence, outdated = {id_: key_words(said, text, answer) for id_, said in stated.items()}, {}
        if kind == "knowledge-update":
            # The labels mark the outdated statement too. Only the one that answers must be shown.
            telling, ids = words(answer) - words(text), list(evidence)
            best = max(reversed(ids), key=lambda id_: len(evidence[id_].words & telling))
            outdated = {id_: key_words(stated[id_], text) for id_ in ids[: ids.index(best)]}
            evidence = {best: evidence[best]}
        asked_at = max(_haystack_time(sample["question_date"]), sessions[-1].at + timedelta(minutes=1))
        yield Case(sessions, [Question(text, evidence, kind, answer, outdated, frozenset(labelled))], asked_at)


def preferences(data: Path) -> Iterator[Case]:
    """Ten stated preferences among five chats of small talk; later requests never mention them."""
    topics, chats = read(data, "prefeval"), read(data, "msc")
    groups = math.ceil(len(topics) / _TOPICS_PER_USER)
    for user, (group, place) in enumerate(product(range(groups), range(_USERS_PER_TOPIC))):
        items = [topic["items"][place] for topic in topics[group::groups]]
        own_chats = chats[user * _CHATS_PER_USER : (user + 1) * _CHATS_PER_USER]
        talks = [_small_talk(chat, f"t{n}") for n, chat in enumerate(own_chats)]
        questions = []
        for n, item in enumerate(items):
            said = item["preference"]
            talks.append([_message("user", f"p{n}", said), _message("assistant", f"a{n}", "Understood.")])
            questions.append(Question(item["question"], {f"p{n}": key_words(said, "", said)}, "preference", said))
        random.Random(user).shuffle(talks)
        sessions = [Session(START + timedelta(days=n), talk) for n, talk in enumerate(talks)]
        yield Case(sessions, questions + impersonal(data, 20, user), START + timedelta(days=30))


SUITES = {suite.__name__: suite for suite in (locomo, longmemeval, preferences)}


def _message(role: str, message_id: str, content: str) -> dict[str, Any]:
    return {"role": role, "id": message_id, "content": content}


def _named_turn(turn: Any) -> dict[str, Any]:
    picture = f" I shared {turn['blip_caption']}." if turn.get("blip_caption") else ""
    return _message("user", turn["dia_id"], turn["text"] + picture) | {"name": turn["speaker"]}


def _small_talk(chat: Any, prefix: str) -> list[dict[str, Any]]:
    turns = enumerate(chat["dialog"])
    return [_message("assistant" if n % 2 else "user", f"{prefix}-{n}", turn["text"]) for n, turn in turns]


def _time(text: str, layout: str) -> datetime:
    return datetime.strptime(text, layout).replace(tzinfo=UTC)


def _haystack_time(text: str) -> datetime:
    return _time(re.sub(r" \(\w+\)", "", text), "%Y/%m/%d %H:%M")

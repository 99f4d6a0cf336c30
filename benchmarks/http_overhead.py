"""A prompt over HTTP against the same call to the library: `python -m benchmarks.http_overhead`.

`memkit serve` runs in a process of its own, on the same store of model-written facts. The HTTP time is the client's,
from encoding the request to decoding the answer, over one kept-alive loopback connection.
"""

import http.client
import itertools
import json
import os
import re
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from memkit import MemoryManager

PEOPLE = ["sister", "brother", "aunt", "uncle", "cousin", "neighbour", "manager", "dentist", "landlord", "godson"]
HABITS = ["studies", "teaches", "avoids", "loves", "enjoys", "dislikes", "practises", "judges", "sponsors", "films"]
HOBBIES = ["pottery", "rowing", "chess", "baking", "astronomy", "fencing", "gardening", "opera", "climbing", "origami"]
WHERE = {"user_id": "ana", "session_id": "today"}
ROUNDS, CALLS_IN_A_ROUND = 20, 25

Build = Callable[[str], list[Any]]


def fill(memory: MemoryManager) -> int:
    for person, habit, hobby in itertools.product(PEOPLE, HABITS, HOBBIES):
        memory.remember(f"My {person} {habit} {hobby}.", user_id=WHERE["user_id"])
    for hobby in HOBBIES:
        prompt = memory.build_prompt(f"How does a beginner start with {hobby}?", **WHERE)
        memory.record(prompt, f"Find a local {hobby} club, borrow the equipment, and practise weekly.", learn=False)
    return len(memory.facts(user_id=WHERE["user_id"]))


@contextmanager
def over_http(store: Path) -> Iterator[Build]:
    token = secrets.token_urlsafe()
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    command = [sys.executable, "-m", "memkit", "serve", "--db", str(store), "--port", "0"]
    with subprocess.Popen(
        command, env=os.environ | {"MEMKIT_TOKEN": token}, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            address = next(found[1] for line in server.stdout or () if (found := re.search("http://([^/]+)", line)))
            with closing(http.client.HTTPConnection(address)) as connection:

                def build(message: str) -> list[Any]:
                    connection.request(
                        "POST", "/v1/prompts", json.dumps(WHERE | {"message": message}).encode(), headers
                    )
                    return list(json.load(connection.getresponse())["messages"])

                yield build
        finally:
            server.terminate()


def compare(ways: dict[str, Build]) -> dict[str, list[float]]:
    """Milliseconds for each call. The ways take turns, so that both meet the same load. A first round warms up."""
    people_and_hobbies = itertools.product(PEOPLE, PEOPLE, HOBBIES)
    questions = (f"Does my {one} or my {other} know about {hobby}?" for one, other, hobby in people_and_hobbies)
    times: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(1 + ROUNDS):
        asked = list(itertools.islice(questions, CALLS_IN_A_ROUND))
        prompts: dict[str, list[Any]] = {name: [] for name in ways}
        for (name, build), question in itertools.product(ways.items(), asked):
            started = time.perf_counter()
            prompts[name].append(build(question))
            times[name].append(1000 * (time.perf_counter() - started))
        if prompts["http"] != prompts["library"]:
            sys.exit("the server and the library built different prompts, so their times cannot be compared")
    return {name: taken[CALLS_IN_A_ROUND:] for name, taken in times.items()}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, MemoryManager(store := Path(folder, "memory.db")) as memory:
        facts = fill(memory)
        with over_http(store) as http_build:
            times = compare({"library": lambda text: memory.build_prompt(text, **WHERE).messages, "http": http_build})
    print(f"{facts:,} facts, {len(HOBBIES)} earlier turns, {len(times['http'])} prompts each way")
    for name, taken in times.items():
        print(f"{name:8} median {statistics.median(taken):.2f} ms, p95 {statistics.quantiles(taken, n=20)[-1]:.2f} ms")
    print(f"ratio of medians: {statistics.median(times['http']) / statistics.median(times['library']):.2f}")


if __name__ == "__main__":
    main()

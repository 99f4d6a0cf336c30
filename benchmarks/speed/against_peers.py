"""memkit beside its peers: a prompt, learning, and starting up."""

import subprocess
import sys
import time
from contextlib import closing
from functools import cache
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from memkit import MemkitError
from memkit.bench.cases import Case
from memkit.bench.reader import read_cases

from ..contenders import CONTENDERS
from ..recall import measure
from ..report import system_name
from ..running import in_own_process
from ..suites import locomo
from .plan import Measured, Plan, at_least, at_most

_TIMES_FASTER = {"mem0": 10, "chroma": 3}
_ROOT = Path(__file__).parents[2]

# Each prints how many memories it found, then waits to have its memory use read.
_FIRST_PROMPT = """
import sys
from memkit import MemoryManager
memory = MemoryManager(sys.argv[2] + "/memory.db")
print(len(memory.build_prompt(sys.argv[3], user_id="u0", session_id="new").facts), flush=True)
sys.stdin.read()
"""
_FIRST_SEARCH = """
import pathlib, sys
from benchmarks.peers import HITS, PEERS
peer = PEERS[sys.argv[1]](pathlib.Path(sys.argv[2]))
print(len(peer.search("u0", sys.argv[3], HITS)), flush=True)
sys.stdin.read()
peer.close()
"""


def cases(plan: Plan) -> tuple[str, list[Case]]:
    if plan.data:
        return f"{plan.conversations} LoCoMo conversations", list(islice(locomo(plan.data), plan.conversations))
    return "the built-in suite", read_cases()


def prompt(plan: Plan) -> Measured:
    source, scores = _scores(plan)
    own = scores["memkit"]
    rows = [
        {"System": system_name(name), "Median ms": figures["median_ms"], "p99 ms": figures["p99_ms"]}
        for name, figures in scores.items()
    ]
    targets = [
        at_least(f"`build_prompt`, speed against {peer}", scores[peer]["median_ms"] / own["median_ms"], times)
        for peer, times in _TIMES_FASTER.items()
        if peer in scores
    ]
    targets.append(at_most("`build_prompt`, p99 over median", own["p99_ms"] / own["median_ms"], 3))
    return Measured(f"A whole prompt, or a peer's search, on {source}", rows, targets)


def learning(plan: Plan) -> Measured:
    source, scores = _scores(plan)
    rates = {name: figures["turns_per_s"] for name, figures in scores.items()}
    targets = [
        at_least(f"Learning, speed against {peer}", rates["memkit"] / rates[peer], times)
        for peer, times in _TIMES_FASTER.items()
        if peer in rates
    ]
    rows = [{"System": system_name(name), "Turns a second": rate} for name, rate in rates.items()]
    return Measured(f"Learning, on {source}", rows, targets)


def startup(plan: Plan) -> Measured:
    case = read_cases()[0]
    seconds, megabytes = {}, {}
    for name in ("memkit", *plan.peers):
        with TemporaryDirectory() as folder:
            in_own_process(_learn, name, Path(folder), case)
            launches = [_launch(name, folder, case.questions[0].text) for _ in range(plan.launches)]
        seconds[name], megabytes[name] = map(median, zip(*launches, strict=True))
    rows = [{"System": system_name(name), "Seconds": seconds[name], "Resident MB": megabytes[name]} for name in seconds]
    measured = Measured("A new process, to its first prompt with a fact", rows)
    if "mem0" in seconds:
        measured.targets = [
            at_least("Start-up, speed against mem0", seconds["mem0"] / seconds["memkit"], 8),
            at_most("Start-up, memory over mem0's", megabytes["memkit"] / megabytes["mem0"], 0.5),
        ]
    return measured


@cache
def _scores(plan: Plan) -> tuple[str, dict[str, dict[str, Any]]]:
    source, chosen = cases(plan)
    # The systems take turns, so that a slow spell of the machine does not decide a ratio.
    names = ("memkit", *plan.peers)
    rounds = [{name: in_own_process(measure, name, chosen, False) for name in names} for _ in range(plan.launches)]
    figures = ("median_ms", "p99_ms", "turns_per_s")
    return source, {name: {f: median(scores[name][f] for scores in rounds) for f in figures} for name in names}


def _learn(name: str, folder: Path, case: Case) -> None:
    with closing(CONTENDERS[name](folder)) as system:
        system.learn("u0", case)


def _launch(name: str, folder: str, question: str) -> tuple[float, float]:
    command = [sys.executable, "-c", _FIRST_PROMPT if name == "memkit" else _FIRST_SEARCH, name, folder, question]
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=_ROOT) as process:
        found = process.stdout and process.stdout.readline().strip()
        seconds = time.perf_counter() - start
        if not found or not int(found):
            raise MemkitError(f"a new {name} process recalled nothing, so its time would mean nothing")
        return seconds, psutil.Process(process.pid).memory_info().rss / 1e6

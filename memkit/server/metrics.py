"""Prometheus metrics. Labels come from route names and status codes, never from a request's own text."""

import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..manager import MemoryManager
from ..prompt.prompt import Prompt

_GAUGES = {
    "bytes": "The size of the store.",
    "users": "Users in the store.",
    "sessions": "Sessions in the store, expired ones that await the sweeper included.",
    "messages": "Messages in the store.",
    "facts": "Facts in the store, replaced ones included.",
    "pending": "Messages that have not been learned from yet.",
}


class Metrics:
    def __init__(self, memory: MemoryManager) -> None:
        self.registry = registry = CollectorRegistry()
        self.requests = Histogram(
            "memkit_request_seconds", "Time to answer a request.", ["operation", "status"], registry=registry
        )
        self._prompts = Counter("memkit_prompts", "Prompts built.", ["memory"], registry=registry)
        self._tokens = Counter("memkit_prompt_tokens", "Tokens in the prompts built.", ["block"], registry=registry)
        registry.register(_Store(memory))
        ProcessCollector(registry=registry)

    def count(self, prompt: Prompt) -> None:
        self._prompts.labels("degraded" if prompt.degraded else "injected" if prompt.facts else "none").inc()
        for block, tokens in prompt.tokens:
            if tokens > 0 and block != "total":
                self._tokens.labels(block).inc(tokens)


class _Store(Collector):
    def __init__(self, memory: MemoryManager) -> None:
        self._memory = memory

    def collect(self) -> Iterator[Metric]:
        status = self._memory.status()
        for name, meaning in _GAUGES.items():
            yield GaugeMetricFamily(f"memkit_store_{name}", meaning, getattr(status, name))
        failing = sum(status.failures.values())
        yield GaugeMetricFamily("memkit_store_failing", "Pending messages whose last attempt failed.", failing)
        for name, total in status.llm_usage.items():
            yield CounterMetricFamily(f"memkit_llm_{name}", "Use of the LLM, by every process on the store.", total)


class Timing:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._requests = metrics.requests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def send_timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                operation = getattr(scope.get("route"), "name", None) or "other"
                self._requests.labels(operation, message["status"]).observe(time.perf_counter() - started)
            await send(message)

        await self._app(scope, receive, send_timed)

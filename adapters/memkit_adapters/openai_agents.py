"""Memory for the OpenAI Agents SDK: a session that stores the transcript, and a filter that builds the prompt."""

import asyncio
from typing import Any

from memkit import InvalidInput, MemoryManager

from .extras import needs_extra
from .formats import responses
from .formats.common import SYSTEM_ROLES, Json, plain
from .turns.conversation import Conversation
from .turns.inbox import Inbox

with needs_extra("openai-agents"):
    from agents import FunctionTool, RunConfig, SessionSettings, TResponseInputItem
    from agents.run_config import CallModelData, ModelInputData


class MemkitSession:
    """Pass it as `session`, and its `run_config()` as `run_config`. It serves one run at a time."""

    session_settings: SessionSettings | None = None

    def __init__(self, memory: MemoryManager, *, user_id: str, session_id: str) -> None:
        self.session_id = session_id
        self._inbox = Inbox(Conversation(memory, user_id, session_id))

    def run_config(self, **options: Any) -> RunConfig:
        """The filter supplies the history, so the runner is told to read none."""
        return RunConfig(call_model_input_filter=self.filter, session_settings=SessionSettings(limit=0), **options)

    async def filter(self, data: CallModelData[Any]) -> ModelInputData:
        """A `call_model_input_filter`: the window and the facts, then this turn's items as the runner has them."""
        return await asyncio.to_thread(self._model_input, data)

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        if limit is not None and limit <= 0:
            return []
        items = responses.to_wire(await asyncio.to_thread(self._inbox.history, limit))
        return items[-limit:] if limit else items

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        await asyncio.to_thread(lambda: self._inbox.add(responses.from_wire(items)))

    async def pop_item(self) -> TResponseInputItem | None:
        return await asyncio.to_thread(self._pop)

    async def clear_session(self) -> None:
        await asyncio.to_thread(self._inbox.clear)

    def _model_input(self, data: CallModelData[Any]) -> ModelInputData:
        items: list[Any] = data.model_data.input
        system, inbox = data.model_data.instructions or "", self._inbox
        tools = [_described(tool) for tool in data.agent.tools if isinstance(tool, FunctionTool)]
        asked = max((n + 1 for n, item in enumerate(items) if item.get("role") == "user"), default=0)
        if not inbox.continues(responses.from_wire(items[asked - 1 : asked])):
            inbox.show(responses.from_wire(items))
        if (turn := inbox.open(system=system, tools=tools)) is None:
            raise InvalidInput("the run's input holds no user message")
        steps = [item for item in items[asked:] if item.get("role") not in SYSTEM_ROLES]
        return ModelInputData(responses.to_wire(turn.before_steps) + steps, data.model_data.instructions)

    def _pop(self) -> TResponseInputItem | None:
        """One stored message can hold several items. The others are put back."""
        while message := self._inbox.pop():
            if items := responses.to_wire([message]):
                self._inbox.add(responses.from_wire(items[:-1]))
                last: TResponseInputItem = items[-1]
                return last
        return None


def _described(tool: FunctionTool) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": plain(tool.params_json_schema)}

"""OpenAI Responses, from a reasoning model."""

from itertools import pairwise

from .model import halves, only, require, text_in

_INPUT = {"input_text": "text", "input_image": "image_url detail file_id", "input_file": "file_data filename file_id"}
_OUTPUT = {"output_text": "text annotations logprobs"}
_FIELDS = {
    "message": "role content id status phase",
    "reasoning": "id summary encrypted_content content status",
    "function_call": "id call_id name arguments status",
    "function_call_output": "id call_id output status",
}


def read(body):
    items = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
    system, said, owed = [body["instructions"]] if body.get("instructions") else [], [], []
    for item in items:
        require((kind := item.get("type", "message")) in _FIELDS, f"unknown item type: {kind}")
        only(item, f"type {_FIELDS[kind]}")
        if kind == "function_call":
            owed.append(item["call_id"])
            said.append(("call", item["name"]))
        elif kind == "function_call_output":
            require(item["call_id"] in owed, "no call found for this output")
            owed.remove(item["call_id"])
            said.append(("result", text_in(item["output"], _INPUT)))
        elif kind == "message" and item["role"] in ("system", "developer"):
            system.append(text_in(item["content"], _INPUT))
        elif kind == "message":
            said.append((item["role"], text_in(item["content"], _OUTPUT if item["role"] == "assistant" else _INPUT)))
    require(not owed, "no output found for a call")
    for before, after in pairwise([{}, *items, {}]):
        reasoned = before["id"].removeprefix("rs_") if before.get("type") == "reasoning" else None
        followed = after["id"].partition("_")[2] if (after.get("id") or "").startswith(("fc_", "msg_")) else None
        require(reasoned == followed, "a reasoning item and the item that followed it must be sent together")
    return "\n".join(system), said


def whole(body, reply):
    n = reply.number
    reasoning = {"type": "reasoning", "id": f"rs_{n}", "summary": [], "encrypted_content": "responses-private"}
    if reply.city:
        item = {"type": "function_call", "id": f"fc_{n}", "call_id": f"call_{n}", "name": "weather"}
        item["arguments"] = reply.arguments
    else:
        item = {"type": "message", "id": f"msg_{n}", "role": "assistant", "phase": "final_answer"}
        item["content"] = [{"type": "output_text", "text": reply.text, "annotations": []}]
    return {
        "id": f"resp_{n}",
        "object": "response",
        "created_at": 1,
        "model": "m",
        "status": "completed",
        "output": [reasoning, item | {"status": "completed"}],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }


def events(body, reply):
    response = whole(body, reply)
    sent = [{"type": "response.created", "response": response | {"status": "in_progress", "output": []}}]
    for place, item in enumerate(response["output"]):
        at = {"output_index": place, "item_id": item["id"], "content_index": 0}
        sent.append({"type": "response.output_item.added", "item": item | {"content": []}} | at)
        if item["type"] == "message":
            sent.append({"type": "response.content_part.added", "part": item["content"][0] | {"text": ""}} | at)
            sent += [
                {"type": "response.output_text.delta", "delta": d, "logprobs": []} | at for d in halves(reply.text)
            ]
        sent.append({"type": "response.output_item.done", "item": item} | at)
    sent.append({"type": "response.completed", "response": response})
    return [event | {"sequence_number": n} for n, event in enumerate(sent)]

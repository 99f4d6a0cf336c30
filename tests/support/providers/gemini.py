"""Gemini's `generateContent`, from a model that signs its calls."""

import base64
import json

from .model import halves, only, require

SIGNATURE = b"gemini-private\xfb\xff"
_ACCEPTED = (SIGNATURE, b"skip_thought_signature_validator")


def read(body):
    contents, said, owed = [], [], []
    for content in body["contents"]:  # the SDK sends a streamed reply back in pieces
        if contents and content["role"] == contents[-1]["role"] == "model":
            content = content | {"parts": contents.pop()["parts"] + content["parts"]}
        contents.append(content)
    require(contents and contents[-1]["role"] == "user", "end with a user turn")
    asked = max(n for n, c in enumerate(contents) if c["role"] == "user" and "functionResponse" not in c["parts"][0])
    for place, content in enumerate(contents):
        only(content, "role parts")
        require(content["role"] in ("user", "model") and (parts := content.get("parts")), "malformed turn")
        for part in parts:
            only(part, "text thought thoughtSignature functionCall functionResponse inlineData fileData")
            require(any(part.values()), "a part must not be empty")
        responses = [part["functionResponse"] for part in parts if "functionResponse" in part]
        require([response["name"] for response in responses] == owed, "each call needs its response, by name")
        require(not responses or len(responses) == len(parts), "responses go in a turn of their own")
        said += [("result", json.dumps(response["response"])) for response in responses]
        if text := "".join(part.get("text", "") for part in parts if not part.get("thought")):
            said.append(("assistant" if content["role"] == "model" else "user", text))
        calls = [part for part in parts if "functionCall" in part]
        if calls:
            require(place and contents[place - 1]["role"] == "user", "a call must follow a user turn")
            signature = base64.urlsafe_b64decode(calls[0].get("thoughtSignature", ""))
            require(place < asked or signature in _ACCEPTED, "a call is missing its thought signature")
        owed = [call["functionCall"]["name"] for call in calls]
        said += [("call", name) for name in owed]
    return "".join(part["text"] for part in body.get("systemInstruction", {}).get("parts", ())), said


def whole(body, reply):
    return _response([_THOUGHT, _call(reply) if reply.city else {"text": reply.text}], finished=True)


def events(body, reply):
    parts = [_THOUGHT, *([_call(reply)] if reply.city else ({"text": piece} for piece in halves(reply.text)))]
    return [_response([part], finished=part is parts[-1]) for part in parts]


_THOUGHT = {"text": "gemini-private", "thought": True}


def _call(reply):
    signature = base64.b64encode(SIGNATURE).decode()
    return {"functionCall": {"name": "weather", "args": {"city": reply.city}}, "thoughtSignature": signature}


def _response(parts, *, finished):
    candidate = {"index": 0, "content": {"role": "model", "parts": parts}}
    return {"candidates": [candidate | ({"finishReason": "STOP"} if finished else {})]}

"""The server's side of each wire format: strict about requests, and able to stream a reply."""

import itertools
import json
from dataclasses import dataclass


class Invalid(Exception):
    pass


def require(condition, problem):
    if not condition:
        raise Invalid(problem)


@dataclass
class Message:
    role: str
    text: str
    call_ids: tuple = ()
    images: tuple = ()


def content_of(role, content, ids=()):
    """`content` is a text, or blocks of text and images in any of the formats."""
    blocks = content if isinstance(content, list) else [{"text": content or ""}]
    images = [b["source"]["data"] for b in blocks if "source" in b]
    images += [b["image_url"]["url"].partition(",")[2] for b in blocks if "image_url" in b]
    return Message(role, "".join(b.get("text", "") for b in blocks), tuple(ids), tuple(images))


def check_history(messages):
    """Each call has exactly one result, straight after its batch and in the order written."""
    require(messages and messages[0].role == "user", "the history must start with a user message")
    require(messages[-1].role != "assistant", "the history must not end with the assistant")
    waiting, seen = [], set()
    for message in messages:
        require("\0" not in message.text, "text must not hold NUL")
        if message.role == "tool":
            require(waiting[:1] == list(message.call_ids), f"unexpected result {message.call_ids}")
            waiting.pop(0)
            continue
        require(not waiting, f"calls without results: {waiting}")
        require(
            message.text.strip() or message.call_ids or message.images,
            f"empty {message.role} message",
        )
        for id in message.call_ids:
            require(id and id not in seen, f"call id {id!r} is empty or repeated")
            seen.add(id)
            waiting.append(id)
    require(not waiting, f"calls without results: {waiting}")


def pieces(text, size=7):
    return [text[start : start + size] for start in range(0, len(text), size)]


def written(call):
    return call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)


class Chat:
    @staticmethod
    def read(body):
        system, *rest = body["messages"]
        require(system["role"] == "system", "the system prompt comes first")
        messages = []
        for message in rest:
            batch = message.get("tool_calls", [])
            for call in batch:
                require(isinstance(json.loads(call["function"]["arguments"]), dict), "arguments")
            ids = (
                [message["tool_call_id"]] if message["role"] == "tool" else [c["id"] for c in batch]
            )
            messages.append(content_of(message["role"], message["content"], ids))
        return system["content"], messages

    @staticmethod
    def opening(reply, usage):
        for name, text in (("reasoning_content", reply.thinking), ("content", reply.text)):
            yield from ({"choices": [{"delta": {name: piece}}]} for piece in pieces(text))

    @staticmethod
    def closing(reply, ids, usage):
        for index, (call, id) in enumerate(zip(reply.calls, ids, strict=True)):
            parts = [{"id": id, "function": {"name": call.name}}]
            parts += [{"function": {"arguments": piece}} for piece in pieces(written(call), 200)]
            for part in parts:
                yield {"choices": [{"delta": {"tool_calls": [part | {"index": index}]}}]}
        stop = reply.stop or ("tool_calls" if reply.calls else "stop")
        yield {"choices": [{"delta": {}, "finish_reason": stop}]}
        yield {"choices": [], "usage": {"prompt_tokens": usage[0], "completion_tokens": usage[1]}}
        yield "[DONE]"


class Anthropic:
    @staticmethod
    def read(body):
        require(body["max_tokens"] > 0, "max_tokens is required")
        roles = [message["role"] for message in body["messages"]]
        require(all(a != b for a, b in itertools.pairwise(roles)), "roles must alternate")
        messages = []
        for message in body["messages"]:
            blocks = message["content"]
            require(all(b["text"].strip() for b in blocks if b["type"] == "text"), "blank text")
            if message["role"] == "assistant":
                thoughts = [b for b in blocks if b["type"] == "thinking"]
                require(all(b["signature"] == f"signed:{b['thinking']}" for b in thoughts), "sign")
                text = "".join(b["text"] for b in blocks if b["type"] == "text")
                ids = tuple(b["id"] for b in blocks if b["type"] == "tool_use")
                messages.append(Message("assistant", text, ids))
                continue
            for block in blocks:
                if block["type"] == "tool_result":
                    messages.append(content_of("tool", block["content"], [block["tool_use_id"]]))
                else:
                    messages.append(content_of("user", [block]))
        return body["system"][0]["text"], messages

    @staticmethod
    def _block(index, start, deltas):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}

    @classmethod
    def opening(cls, reply, usage):
        yield {"type": "message_start", "message": {"usage": {"input_tokens": usage[0]}}}
        if reply.thinking:
            deltas = [{"type": "thinking_delta", "thinking": p} for p in pieces(reply.thinking)]
            deltas.append({"type": "signature_delta", "signature": f"signed:{reply.thinking}"})
            yield from cls._block(0, {"type": "thinking", "thinking": ""}, deltas)
        if reply.text:
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces(reply.text)]
            yield from cls._block(1, {"type": "text", "text": ""}, deltas)

    @classmethod
    def closing(cls, reply, ids, usage):
        for index, (call, id) in enumerate(zip(reply.calls, ids, strict=True), 2):
            start = {"type": "tool_use", "id": id, "name": call.name, "input": {}}
            parts = pieces(written(call), 200)
            deltas = [{"type": "input_json_delta", "partial_json": part} for part in parts]
            yield from cls._block(index, start, deltas)
        stops = {"length": "max_tokens", "content_filter": "refusal"}
        delta = {"stop_reason": stops.get(reply.stop, "tool_use" if reply.calls else "end_turn")}
        yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": usage[1]}}
        yield {"type": "message_stop"}


WIRES = {"/v1/chat/completions": Chat, "/v1/messages": Anthropic}

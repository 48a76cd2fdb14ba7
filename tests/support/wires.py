"""The server's side of each wire format: strict about requests, and able to stream a reply.

Each format is a class with three functions. `read` gives a request's system prompt and messages.
`opening` yields the events of a reply's thinking and text, and `closing` those of its calls and
its end. The server can stall or drop the stream between the two.
"""

import itertools
import json
from dataclasses import dataclass

from support.script import words

TEXT_PIECE = 7
ARGUMENTS_PIECE = 200
MOST_FILLER_PIECES = 40
"""A text from `words` is only there to fill the window, and each piece costs an event."""


class Invalid(Exception):
    """A request that a real provider would reject, or that the script has no reply for."""


def require(condition, problem):
    if not condition:
        raise Invalid(problem)


@dataclass
class Message:
    """A message of a request, in the same shape whatever the wire format."""

    role: str
    text: str
    call_ids: tuple = ()
    images: tuple = ()


def content_of(role, content, call_ids=()):
    """Makes a message from a text, or from blocks of text and images in any of the formats."""
    blocks = content if isinstance(content, list) else [{"text": content or ""}]
    text = "".join(block.get("text", "") for block in blocks)
    images = []
    for block in blocks:
        if "source" in block:
            images.append(block["source"]["data"])
        elif "image_url" in block:
            images.append(_data_of(block["image_url"]))
    return Message(role, text, tuple(call_ids), tuple(images))


def _data_of(image_url):
    url = image_url if isinstance(image_url, str) else image_url["url"]
    return url.partition(",")[2]


def _require_alternating(roles):
    require(all(one != other for one, other in itertools.pairwise(roles)), "roles must alternate")


def check_history(messages):
    """Each call must have exactly one result, straight after its batch and in the order written."""
    require(messages and messages[0].role == "user", "the history must start with a user message")
    require(messages[-1].role != "assistant", "the history must not end with the assistant")
    waiting = []
    seen = set()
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


def pieces(text, size=TEXT_PIECE):
    if text.startswith(words(3)):
        size = max(size, len(text) // MOST_FILLER_PIECES)
    return [text[start : start + size] for start in range(0, len(text), size)]


def arguments_text(call):
    return call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)


class Chat:
    """OpenAI's Chat Completions."""

    @staticmethod
    def read(body):
        system, *rest = body["messages"]
        require(system["role"] == "system", "the system prompt comes first")
        messages = []
        for message in rest:
            batch = message.get("tool_calls", [])
            for call in batch:
                require(isinstance(json.loads(call["function"]["arguments"]), dict), "arguments")
            if message["role"] == "tool":
                ids = [message["tool_call_id"]]
            else:
                ids = [call["id"] for call in batch]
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
            for piece in pieces(arguments_text(call), ARGUMENTS_PIECE):
                parts.append({"function": {"arguments": piece}})
            for part in parts:
                yield {"choices": [{"delta": {"tool_calls": [part | {"index": index}]}}]}
        stop = reply.stop or ("tool_calls" if reply.calls else "stop")
        yield {"choices": [{"delta": {}, "finish_reason": stop}]}
        yield {"choices": [], "usage": {"prompt_tokens": usage[0], "completion_tokens": usage[1]}}
        yield "[DONE]"


class Anthropic:
    """Anthropic's Messages."""

    @staticmethod
    def read(body):
        require(body["max_tokens"] > 0, "max_tokens is required")
        _require_alternating(message["role"] for message in body["messages"])
        messages = []
        for message in body["messages"]:
            blocks = message["content"]
            texts = [block["text"] for block in blocks if block["type"] == "text"]
            require(all(text.strip() for text in texts), "blank text")
            if message["role"] == "assistant":
                for block in blocks:
                    if block["type"] == "thinking":
                        require(block["signature"] == f"signed:{block['thinking']}", "signature")
                ids = tuple(block["id"] for block in blocks if block["type"] == "tool_use")
                messages.append(Message("assistant", "".join(texts), ids))
                continue
            for block in blocks:
                if block["type"] == "tool_result":
                    messages.append(content_of("tool", block["content"], [block["tool_use_id"]]))
                    require(not (block["is_error"] and messages[-1].images), "an error is text")
                else:
                    messages.append(content_of("user", [block]))
        return body["system"][0]["text"], messages

    @staticmethod
    def _block(index, start, deltas):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}

    @classmethod
    def opening(cls, reply, usage):
        yield {"type": "message_start", "message": {"usage": {"input_tokens": usage[0]}}}
        if reply.thinking:
            parts = pieces(reply.thinking)
            deltas = [{"type": "thinking_delta", "thinking": part} for part in parts]
            deltas.append({"type": "signature_delta", "signature": f"signed:{reply.thinking}"})
            yield from cls._block(0, {"type": "thinking", "thinking": ""}, deltas)
        if reply.text:
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces(reply.text)]
            yield from cls._block(1, {"type": "text", "text": ""}, deltas)

    @classmethod
    def closing(cls, reply, ids, usage):
        for index, (call, id) in enumerate(zip(reply.calls, ids, strict=True), 2):
            start = {"type": "tool_use", "id": id, "name": call.name, "input": {}}
            parts = pieces(arguments_text(call), ARGUMENTS_PIECE)
            deltas = [{"type": "input_json_delta", "partial_json": part} for part in parts]
            yield from cls._block(index, start, deltas)
        usual = "tool_use" if reply.calls else "end_turn"
        stops = {"length": "max_tokens", "content_filter": "refusal"}
        delta = {"stop_reason": stops.get(reply.stop, reply.stop or usual)}
        if reply.stop == "content_filter":
            delta["stop_details"] = {"type": "refusal", "category": "cyber", "explanation": "No."}
        yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": usage[1]}}
        yield {"type": "message_stop"}


class Responses:
    """OpenAI's Responses, with no state on the server."""

    @staticmethod
    def read(body):
        require(body["store"] is False, "nothing is to be stored")
        messages = []
        items = body["input"]
        for item, following in zip(items, [*items[1:], {}], strict=True):
            if item["type"] == "reasoning":
                thought = item["summary"][0]["text"]
                require(item["encrypted_content"] == f"signed:{thought}", "signature")
                require(following.get("id"), "reasoning needs its following item")
            elif item["type"] == "function_call_output":
                messages.append(content_of("tool", item["output"], [item["call_id"]]))
            elif item["type"] == "function_call":
                if messages[-1].role != "assistant":
                    messages.append(Message("assistant", ""))
                messages[-1].call_ids += (item["call_id"],)
            else:
                messages.append(content_of(item["role"], item["content"]))
        return body["instructions"], messages

    @staticmethod
    def _item(index, item, kind, text):
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        for piece in pieces(text, ARGUMENTS_PIECE if "call" in kind else TEXT_PIECE):
            yield {"type": f"response.{kind}.delta", "output_index": index, "delta": piece}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}

    @classmethod
    def opening(cls, reply, usage):
        if thought := reply.thinking:
            item = {"type": "reasoning", "id": "rs_1", "encrypted_content": f"signed:{thought}"}
            item["summary"] = [{"type": "summary_text", "text": thought}]
            yield from cls._item(0, item, "reasoning_summary_text", thought)
        if reply.text:
            item = {"type": "message", "id": "msg_1", "phase": "commentary"}
            yield from cls._item(1, item, "output_text", reply.text)

    @classmethod
    def closing(cls, reply, ids, usage):
        for index, (call, id) in enumerate(zip(reply.calls, ids, strict=True), 2):
            item = {"type": "function_call", "id": f"fc_{index}", "call_id": id, "name": call.name}
            yield from cls._item(index, item, "function_call_arguments", arguments_text(call))
        response = {"usage": {"input_tokens": usage[0], "output_tokens": usage[1]}}
        if reply.stop:
            reason = "max_output_tokens" if reply.stop == "length" else reply.stop
            response["incomplete_details"] = {"reason": reason}
            yield {"type": "response.incomplete", "response": response}
        else:
            yield {"type": "response.completed", "response": response}


class Gemini:
    """Google's Gemini."""

    @staticmethod
    def read(body):
        _require_alternating(content["role"] for content in body["contents"])
        messages = []
        for content in body["contents"]:
            parts = content["parts"]
            if content["role"] == "model":
                batch = [part for part in parts if "functionCall" in part]
                require(not batch or "thoughtSignature" in batch[0], "missing a thought_signature")
                text = "".join(part.get("text", "") for part in parts if not part.get("thought"))
                ids = tuple(part["functionCall"]["id"] for part in batch)
                messages.append(Message("assistant", text, ids))
                continue
            for part in parts:
                if result := part.get("functionResponse"):
                    messages.append(Message("tool", *result["response"].values(), (result["id"],)))
                elif "inlineData" in part:
                    messages[-1].images += (part["inlineData"]["data"],)
                else:
                    messages.append(Message("user", part["text"]))
        return body["systemInstruction"]["parts"][0]["text"], messages

    @staticmethod
    def opening(reply, usage):
        for text, more in ((reply.thinking, {"thought": True}), (reply.text, {})):
            for piece in pieces(text):
                yield {"candidates": [{"content": {"parts": [{"text": piece} | more]}}]}

    @staticmethod
    def closing(reply, ids, usage):
        parts = []
        reason = "STOP"
        for call, id in zip(reply.calls, ids, strict=True):
            # Gemini sends only whole calls. Of a malformed one, it says only that there was one.
            if isinstance(call.arguments, dict):
                parts.append(
                    {"functionCall": {"id": id, "name": call.name, "args": call.arguments}}
                )
            else:
                reason = "MALFORMED_FUNCTION_CALL"
        if not parts:
            parts.append({"text": ""})
        parts[0]["thoughtSignature"] = "c2lnbmVk"
        stops = {"length": "MAX_TOKENS", "content_filter": "SAFETY"}
        reason = stops.get(reply.stop, reply.stop or reason)
        yield {
            "candidates": [{"content": {"parts": parts}, "finishReason": reason}],
            "usageMetadata": {"promptTokenCount": usage[0], "candidatesTokenCount": usage[1]},
        }


# By the last word of the address that a request is sent to.
WIRES = {"completions": Chat, "messages": Anthropic, "responses": Responses, "sse": Gemini}
PROVIDERS = ["compat", "anthropic", "openai", "gemini"]

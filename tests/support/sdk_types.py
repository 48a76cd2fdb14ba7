"""Holds the body of a request to the types in its vendor's own SDK."""

import collections.abc
import functools
import types
import typing

import typing_extensions


@functools.cache
def _hints(kind):
    return typing.get_type_hints(kind, include_extras=True)


def fits(value, kind):
    origin = typing.get_origin(kind)
    inner = typing.get_args(kind)
    if isinstance(kind, typing_extensions.TypeAliasType):
        return fits(value, kind.__value__)
    if origin in (typing.Required, typing.Annotated):
        return fits(value, inner[0])
    if origin in (typing.Union, types.UnionType):
        return any(fits(value, one) for one in inner)
    if origin is typing.Literal:
        return value in inner
    if typing_extensions.is_typeddict(kind):
        hints = _hints(kind)
        needed = {
            name for name, hint in hints.items() if typing.get_origin(hint) is typing.Required
        }
        whole = isinstance(value, dict) and needed <= value.keys() <= hints.keys()
        return whole and all(fits(one, hints[name]) for name, one in value.items())
    if origin is dict:
        return isinstance(value, dict) and all(fits(one, inner[1]) for one in value.values())
    if origin and issubclass(origin, collections.abc.Iterable):
        return isinstance(value, list) and all(fits(one, inner[0]) for one in value)
    return isinstance(kind, type) and isinstance(value, kind)


def is_valid(provider, body):
    if provider == "gemini":
        from google.genai import types as google

        kinds = {
            "contents": google.Content,
            "systemInstruction": google.Content,
            "tools": google.Tool,
            "generationConfig": google.GenerationConfig,
        }
        try:
            return all(
                kinds[name].model_validate(one)
                for name, value in body.items()
                for one in (value if isinstance(value, list) else [value])
            )
        except (KeyError, ValueError):
            return False
    if provider == "anthropic":
        from anthropic.types.message_create_params import MessageCreateParamsStreaming as Kind
    elif provider == "openai":
        from openai.types.responses.response_create_params import (
            ResponseCreateParamsStreaming as Kind,
        )
    else:
        from openai.types.chat.completion_create_params import (
            CompletionCreateParamsStreaming as Kind,
        )
    return fits(body, Kind)

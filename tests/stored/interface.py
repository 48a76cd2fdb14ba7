"""Describes, as JSON, what other programs rely on: the schemas, the flags and the Python API.

Run by the Python of a released commit, it writes that release's golden copies:

    CLONE/.venv/bin/python tests/stored/interface.py tests/stored/release-0.1.0/interface

It knows only the program's entry point and `pilothouse.core`, so other modules are free to move.
"""

import argparse
import dataclasses
import inspect
import io
import json
import re
import sys
import types
import typing
from contextlib import redirect_stdout, suppress
from pathlib import Path
from unittest import mock

import pilothouse.core
from pilothouse.tui.cli.main import main


def printed_schema(name):
    with redirect_stdout(io.StringIO()) as printed:
        assert main(["schema", name]) == 0
    return json.loads(printed.getvalue())


def describe_flags():
    """Returns the arguments of the workbench, and of each command that its help lists."""
    workbench = parser_of()
    commands = re.findall(r"^  ([a-z][\w-]*)  ", workbench.format_help(), re.MULTILINE)
    parsers = [workbench, *(parser_of(command) for command in commands)]
    return {parser.prog: {"arguments": describe_parser(parser)} for parser in parsers}


def parser_of(*command):
    """Returns the parser that answers `--help`, which is the one that reads real arguments."""
    spy = mock.patch.object(argparse.ArgumentParser, "print_help", autospec=True)
    with spy as print_help, suppress(SystemExit):
        main([*command, "--help"])
    return print_help.call_args.args[0]


def describe_parser(parser):
    arguments = {}
    positionals = [action for action in parser._actions if not action.option_strings]
    for position, action in enumerate(positionals, start=1):
        arguments[f"positional {position}"] = describe_action(action)
    for action in parser._actions:
        for flag in action.option_strings:
            arguments[flag] = describe_action(action)
    return arguments


def describe_action(action):
    return {
        "values": 1 if action.nargs is None else action.nargs,
        "repeats": isinstance(action, argparse._AppendAction),
        "type": getattr(action.type, "__name__", "str"),
        "choices": list(action.choices) if action.choices else None,
        "default": action.default,
        # Python versions disagree on whether a positional that may be empty is required.
        "required": action.required and action.nargs not in ("?", "*"),
    }


def describe_api():
    return {name: describe(getattr(pilothouse.core, name)) for name in pilothouse.core.__all__}


def describe(public):
    if isinstance(public, types.UnionType):
        return {"choices": [kind.__name__ for kind in typing.get_args(public)]}
    if inspect.isclass(public):
        return describe_class(public)
    if isinstance(public, property):
        return describe_type(typing.get_type_hints(public.fget)["return"])
    return describe_function(public)


def describe_class(public):
    """Leaves out the constructor: scripts are handed sessions and events, and make none."""
    members = {}
    for name, member in inspect.getmembers(public):
        is_described = inspect.isfunction(member) or isinstance(member, property)
        if is_described and not name.startswith("_"):
            members[name] = describe(member)
    if dataclasses.is_dataclass(public):
        hints = typing.get_type_hints(public)
        for field in dataclasses.fields(public):
            members[field.name] = describe_type(hints[field.name])
    return {"exception": issubclass(public, Exception), "members": members}


def describe_function(function):
    hints = typing.get_type_hints(function)
    parameters = [
        parameter
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    arguments = {
        parameter.name: describe_parameter(parameter, position)
        | describe_type(hints[parameter.name])
        for position, parameter in enumerate(parameters, start=1)
    }
    return {
        "awaited": inspect.iscoroutinefunction(function),
        "arguments": arguments,
        "returns": describe_type(hints["return"]),
    }


def describe_parameter(parameter, position):
    has_default = parameter.default is not parameter.empty
    is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    described = {"required": not has_default and not is_variadic}
    if has_default:
        described["default"] = repr(parameter.default)
    if parameter.kind is not parameter.KEYWORD_ONLY:
        described["position"] = position
    if parameter.kind is not parameter.POSITIONAL_ONLY:
        described["by_name"] = True
    return described


def describe_type(hint):
    if typing.get_origin(hint) is typing.Literal:
        return {"choices": list(typing.get_args(hint))}
    # A union's members are described under the union's own name, where they may grow.
    spelled = inspect.formatannotation(hint).replace(str(pilothouse.core.Event), "Event")
    without_modules = re.sub(r"(\w+\.)+(?=\w)", "", spelled)
    return {"type": without_modules}


def write_golden_copies(folder):
    copies = {
        "settings": printed_schema("settings"),
        "events": printed_schema("events"),
        "flags": describe_flags(),
        "api": describe_api(),
    }
    folder.mkdir()
    for name, copy in copies.items():
        (folder / f"{name}.json").write_text(json.dumps(copy, indent=2) + "\n")


if __name__ == "__main__":
    write_golden_copies(Path(sys.argv[1]))

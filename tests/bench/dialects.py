"""How the time to read calls from a reply grows when the reply is ten times as long."""

import time

from pilothouse.core.providers.text_calls.parser import read_calls

PIECES = {
    "calls": '<tool_call>{"name": "read", "arguments": {"path": "a",}}</tool_call>\n',
    "mentions": "a <tool_call> b ",
    "open strings": 'a "<tool_call>{"a ',
    "open tags": "x <function=a><parameter=b>",
    "ticks": "` `` ``` ",
    "comments": "For example:\n<tool_call>{/* ",
    "blanks": " \n",
    "sections": "<function_calls> ",
}


def seconds_to_read(piece, length):
    text = piece * (length // len(piece))
    began = time.process_time()
    read_calls(text)
    return time.process_time() - began


if __name__ == "__main__":
    for name, piece in PIECES.items():
        short = seconds_to_read(piece, 200_000)
        long = seconds_to_read(piece, 2_000_000)
        print(f"{name}: {short:.3f} s, {long:.3f} s, {long / max(short, 1e-6):.1f}x")

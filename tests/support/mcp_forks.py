"""Runs an MCP server's program in a fork of a process that has imported the SDK.

That import takes over a second. What the engine starts is this file, as a small stand-in: it hands
its streams, folder and variables to the fork, and each of the two ends when the other does.
"""

import json
import os
import socket
import sys

_SOCKET = f"/tmp/pilothouse-mcp-forks-{os.getpid()}"
_started = []


def forked(program, *arguments):
    """Returns the settings of a server. They work once `start` has been called."""
    stand_in = ["-I", "-S", __file__, _SOCKET]
    return {"command": sys.executable, "args": [*stand_in, str(program), *arguments]}


def start():
    """Starts the process that forks, once. It ends with this one, and removes its socket."""
    import atexit
    import subprocess
    from pathlib import Path

    if _started:
        return
    Path(_SOCKET).unlink(missing_ok=True)  # Left by a killed process that had our id.
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(_SOCKET)
        Path(_SOCKET).chmod(0o600)
        listener.listen()
        argv = [sys.executable, "-P", __file__, str(listener.fileno())]
        # In a session of its own, so that it can still tidy up after a signal to our group.
        process = subprocess.Popen(
            argv, pass_fds=[listener.fileno()], stdin=subprocess.PIPE, start_new_session=True
        )
    _started.append(process)
    atexit.register(process.communicate)


def _stand_in(address, argv):
    with socket.socket(socket.AF_UNIX) as channel:
        channel.connect(address)
        socket.send_fds(channel, [b"."], [0, 1, 2])
        order = {"argv": argv, "cwd": os.getcwd(), "environ": dict(os.environ)}  # noqa: PTH109
        channel.sendall(json.dumps(order).encode() + b"\n")
        channel.recv(1)


def _serve(listener):
    import gc
    import select
    import signal

    import anyio
    from mcp import Client
    from mcp.server.mcpserver import MCPServer

    async def warm_up():
        """The SDK builds its models when they are first used."""
        server = MCPServer("warm", log_level="ERROR")
        server.tool(name="nothing")(lambda: "")
        async with Client(server) as client:
            await client.call_tool("nothing")

    anyio.run(warm_up)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while listener in select.select([listener, sys.stdin], [], [])[0]:
        channel, _ = listener.accept()
        if os.fork() == 0:
            try:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                _become_server(channel)
            finally:
                os._exit(0)
        channel.close()


def _become_server(channel):
    import runpy
    import threading
    import traceback

    def end_with_stand_in():
        channel.recv(1)
        os._exit(0)

    for number, descriptor in enumerate(socket.recv_fds(channel, 1, 3)[1]):
        os.dup2(descriptor, number)
        os.close(descriptor)
    order = json.loads(channel.makefile().readline())
    os.chdir(order["cwd"])
    os.environ.clear()
    os.environ.update(order["environ"])
    sys.argv = order["argv"]
    threading.Thread(target=end_with_stand_in, daemon=True).start()
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except Exception:  # noqa: BLE001
        traceback.print_exc()


if __name__ == "__main__":
    if sys.argv[1].isdigit():
        with socket.socket(fileno=int(sys.argv[1])) as listening:
            try:
                _serve(listening)
            finally:
                os.unlink(listening.getsockname())  # noqa: PTH108
    else:
        _stand_in(sys.argv[1], sys.argv[2:])

"""Answers each connection to /app/server.sock with the greeting."""

import socket
from pathlib import Path

with socket.socket(socket.AF_UNIX) as server:
    server.bind("/app/server.sock")
    server.listen()
    print("listening", flush=True)
    while True:
        with server.accept()[0] as client:
            print("answering", flush=True)
            client.sendall(Path("/srv/greeting.txt").read_bytes())

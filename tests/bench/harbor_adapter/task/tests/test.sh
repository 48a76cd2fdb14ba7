#!/usr/bin/env bash
python3 - <<'END' && reward=1 || reward=0
import socket

client = socket.socket(socket.AF_UNIX)
client.connect("/app/server.sock")
assert b"ahoy" in client.recv(100)
END
echo "$reward" >/logs/verifier/reward.txt

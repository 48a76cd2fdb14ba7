"""Pilothouse as an agent for editors, over version 1 of the Agent Client Protocol.

- `serving.py` holds the connection, and `agent.py` takes the editor's requests.
- `session.py` is the client of one engine, which `engines.py` opens.
- On the way in, `prompts.py` and `slash.py` make commands.
- On the way out, `transcript.py`, `calls.py` and `options.py` make updates, with `diffs.py` and
  `markdown.py`.
- `questions.py` and `elicitation.py` word each question, and `asking.py` puts it.
"""

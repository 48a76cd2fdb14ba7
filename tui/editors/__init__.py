"""Pilothouse as an agent for editors, over version 1 of the Agent Client Protocol.

`agent.py` takes the editor's requests, and `session.py` is the client of one engine. On the way in,
`prompts.py` and `slash.py` make commands. On the way out, `transcript.py`, `calls.py` and
`options.py` make updates, `questions.py` and `elicitation.py` word each question, and
`asking.py` puts it.
"""

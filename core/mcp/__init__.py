"""Model Context Protocol servers: their tools, resources and prompts.

- `server` is the life of one server. It starts from `server_settings` and `roots`, and `requests`
  times what it is sent.
- `connection` is the SDK's side, with `http`, `repairs` and `errors`.
- `oauth` keeps the person's sign-ins, and `sign_in` asks for one from within a session.
- `tool` offers a tool to the model. `schemas`, `arguments` and `results` translate for it.
- `resources` and `prompts` are a server's other two lists, and `elicitation` its questions.

The SDK is slow to load, so `connection` and `oauth` are imported only when they are needed.
"""

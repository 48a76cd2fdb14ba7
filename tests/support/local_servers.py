"""Makes the loopback model pose as a local server, which loads its model only on demand.

The pages of Ollama and llama.cpp are cut down from real ones. The others follow their docs.
"""

TRAINED_WINDOW = 131_072


class LocalServer:
    """Adds one program's own pages to a `ModelServer`, whose `window` is the one that loads."""

    def __init__(self, server, program, window):
        self._server = server
        self._pages = getattr(self, f"_{program}")
        self.is_loaded = False
        self.loads_on_its_pages = True
        """If not, only a real request loads the model."""
        server.window = window
        server.tells_window = False
        server.own_pages = self.page

    def page(self, path):
        """Returns the page's JSON, or None if the program has no such page."""
        if path in ("/api/generate", "/v1/completions", "/props?model=mock"):
            self.is_loaded = self.is_loaded or self.loads_on_its_pages
        is_loaded = self.is_loaded or self._server.requests
        return self._pages(self._server.window if is_loaded else None).get(path)

    def _ollama(self, window):
        loaded = [{"name": "mock:latest", "context_length": window}] if window else []
        other = {"name": "other:latest", "context_length": TRAINED_WINDOW}
        facts = {"general.architecture": "llama", "llama.context_length": TRAINED_WINDOW}
        return {
            "/api/ps": {"models": [other, *loaded]},
            "/api/generate": {"done_reason": "load"},
            "/api/show": {"model_info": facts},
        }

    def _llamacpp(self, window):
        return {"/props": {"default_generation_settings": {"n_ctx": self._server.window}}}

    def _router(self, window):
        return {
            "/props": {"role": "router", "default_generation_settings": {"n_ctx": 0}},
            "/props?model=mock": {"default_generation_settings": {"n_ctx": window or 0}},
        }

    def _lmstudio(self, window):
        instances = [{"id": "mock:2", "config": {"context_length": window}}] if window else []
        model = {"key": "mock", "max_context_length": TRAINED_WINDOW, "loaded_instances": instances}
        return {"/api/v1/models": {"models": [model]}, "/v1/completions": {}}

    def _old_lmstudio(self, window):
        model = {"id": "mock", "max_context_length": TRAINED_WINDOW}
        if window:
            model["loaded_context_length"] = window
        unexpected = {"error": "Unexpected endpoint or method."}
        return {
            **dict.fromkeys(("/props", "/api/ps", "/api/v1/models"), unexpected),
            "/api/v0/models": {"data": [model]},
            "/v1/completions": {},
        }

    def _vllm(self, window):
        model = {"id": "mock", "owned_by": "vllm", "max_model_len": self._server.window}
        return {"/v1/models": {"data": [model]}}

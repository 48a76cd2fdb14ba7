"""A provider's own web search, as a request apart from the conversation.

The model calls `web_search` like any other tool, so rules and hooks apply to it. The provider is
then sent the query alone, with its search as the only tool. Only text enters the history.

`requests` writes that request and `answers` reads the response. Neither touches the network.
"""

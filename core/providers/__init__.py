"""Model servers, behind one message model.

A request passes through these modules in this order:

    registry, endpoint    a model's name becomes an `HttpModel` at an address, with a key
    addresses             where a provider is: its own address, a cloud's, or a gateway's
    retries               sends again when that can succeed
    http_model            one request: sends it, reads the stream, adapts to a server's refusal
    omissions/            leaves out the pictures and tools that the server will not take
    text_calls/           for a model without tool support, calls as text
    wires/                writes the request, in one of four formats
    stored_key            a key that the person gave, from the keyring or the key file
    transport             the HTTP client and the key
    decoders/             bytes become events, and events a reply
    search/               the provider's own web search, as a request of its own
    failures              an error becomes a `ProviderError` with a kind and advice

`profiles/` says what a model takes, from `discovery` and `prices` too. `local_servers` finds the
window that is really loaded. The wire formats and their decoders never touch the network.

Set-up uses `offers` to describe the choices, `trial` to test a key, and `login` to store it.
"""

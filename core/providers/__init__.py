"""Model servers, behind one message model.

A name becomes a model:

    registry          a session's models and connections, each made once
    endpoint          `PROVIDER/MODEL` becomes an address, a key and a model's id
    addresses         where a provider is: its own address, a cloud's, or a gateway's
    profiles/         what the model takes: thinking levels, limits and prices
    discovery         the server's list of models
    prices            the price catalogue
    local_servers     the window that a local server has really loaded

A request passes through these, in this order:

    retries           waits and sends again, when that can succeed
    http_model        sends again at once, after adapting to a server's refusal
    omissions/        leaves out the images and tools that the server will not take
    text_calls/       for a model without tool support, calls as text
    wires/            writes the request, in one of four formats
    transport         sends it with the key. `stored_key` and `former_port` serve it
    reply_stream      reads the response as it arrives
    decoders/         bytes become events, and events a reply
    failures          an error becomes a `ProviderError` with a kind and advice
    reset_times       reads from that error when a rate limit or a usage limit is lifted

`search/` writes and reads a request for the provider's own web search. No folder here touches the
network: only `transport`, `former_port` and `local_servers` make requests.

Set-up uses `offers` to describe the choices, `trial` to test a key, and `login` to store it.
"""

"""The parts that exist once for each open session. `open_session.py` puts them together."""

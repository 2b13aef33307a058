"""One simulation for many processes. `_protocol.py` says what crosses the socket."""

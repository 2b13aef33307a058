"""A server in a vendor class: it keeps the blob that it is sent, and gives it back on request.

    python examples/vendor_server.py [CA]

It prints its LID, for vendor_client.py. RMPP carries the blobs, so they may be far larger than
one MAD. Use your own organisation's OUI in a real protocol.
"""

import sys
from contextlib import suppress

import pyumad
from pyumad.engine import Agent
from pyumad.wire import Method, Status

VENDOR_CLASS, OUI, BLOB = 0x30, 0x001405, 0x0010


def register(port: pyumad.Port) -> Agent:
    return port.register(VENDOR_CLASS, oui=OUI, methods=[Method.GET, Method.SET])


def serve(agent: Agent) -> None:
    """Answer requests until the agent is closed."""
    blob = memoryview(b"")
    for request in agent:
        if request.attribute != BLOB:
            request.reply(status=Status.UNSUPPORTED_ATTRIBUTE)
        elif request.method == Method.SET:
            blob = request.payload  # a view of the reassembled message, not a copy
            request.reply(len(blob).to_bytes(8))
        else:
            request.reply(blob)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt), pyumad.open(sys.argv[1] if sys.argv[1:] else None) as port:
        agent = register(port)
        print(port.local.lid, flush=True)
        serve(agent)

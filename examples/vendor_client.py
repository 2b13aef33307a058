"""Sends 16 MiB to vendor_server.py, fetches it back and compares.

python examples/vendor_client.py LID [CA]    # the server's LID, on a real fabric
python examples/vendor_client.py             # both ends on a simulated one
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

from vendor_server import BLOB, OUI, VENDOR_CLASS, register, serve

import pyumad
from pyumad.sim import Simulation
from pyumad.wire import Method

SIZE = 16 << 20


def round_trip(port: pyumad.Port, lid: int) -> None:
    blob = os.urandom(SIZE)
    with port.register(VENDOR_CLASS, oui=OUI) as agent:
        stored = int.from_bytes(agent.request(lid, Method.SET, BLOB, blob).payload)
        fetched = agent.request(lid, Method.GET, BLOB).payload
    if fetched != blob:
        sys.exit(f"LID {lid} gave back {len(fetched)} bytes that are not what it was sent")
    print(f"LID {lid} stored {stored} bytes and gave them all back")


def simulate() -> None:
    fabric = Simulation("demo", realtime=True)
    with (
        pyumad.open(sim=fabric, sim_host="gpu1") as server,
        pyumad.open(sim=fabric) as client,
        ThreadPoolExecutor() as pool,
        register(server) as agent,
    ):
        pool.submit(serve, agent)
        assert server.local.lid is not None
        round_trip(client, server.local.lid)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        simulate()
    else:
        with pyumad.open(sys.argv[2] if sys.argv[2:] else None) as port:
            round_trip(port, int(sys.argv[1], 0))

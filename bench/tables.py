"""Large PathRecord tables: a column against struct, and client memory against the wire size."""

import random
import struct
import subprocess
import sys
import timeit
from collections.abc import Callable, Iterator
from typing import Any

import pyumad
from bench._figure import Figure
from bench._memory import resident
from pyumad.sim import Server, Simulation
from pyumad.wire import PathRecord, Table

ROWS = 500_000
PATHS = 702**2
PATH = struct.Struct(">Q16s16sHHIBBHHBBBB6s")
DLID = 3


def measure() -> Iterator[Figure]:
    yield from _column()
    yield from _memory()


def _column() -> Iterator[Figure]:
    buffer = random.Random(0).randbytes(ROWS * PATH.size)
    table = Table(PathRecord, buffer)
    expected = sum(row[DLID] for row in PATH.iter_unpack(buffer))

    def milliseconds(total: Callable[[], int]) -> float:
        assert total() == expected
        return 1000 * min(timeit.repeat(total, number=1, repeat=7))

    peer = milliseconds(lambda: sum(row[DLID] for row in PATH.iter_unpack(buffer)))
    summed = milliseconds(lambda: table.column("dlid").sum())
    yield Figure('column("dlid").sum()', summed, peer, "ms", at_most=1 / 20)
    yield Figure('sum(column("dlid"))', milliseconds(lambda: sum(table.column("dlid"))), peer, "ms")


def _memory() -> Iterator[Figure]:
    """The client is a process of its own, so the SA's copy of the table is not counted."""
    with Server(Simulation("fat-tree:648", realtime=True)) as server:
        for rmpp in ("kernel", "user"):
            command = [sys.executable, "-m", __name__, rmpp]
            grown = int(subprocess.check_output(command, env=server.environment(None)))
            what = f"peak memory for {PATHS:,} paths, rmpp={rmpp}"
            yield Figure(what, grown / 1e6, PATHS * PATH.size / 1e6, "MB", at_most=2)


def _growth(rmpp: Any) -> int:
    """From the resident size before the query to the peak, with every record looked at."""
    with pyumad.open(rmpp=rmpp, timeout=120) as port:
        port.sa.nodes(lid=1)
        before = resident("VmRSS")
        assert sum(path.dlid > 0 for path in port.sa.paths()) == PATHS
        return resident("VmHWM") - before


if __name__ == "__main__":
    print(_growth(sys.argv[1]))

"""Large PathRecord tables: a column against struct, and client memory against the wire size."""

import random
import struct
import timeit
from collections.abc import Callable, Iterator

from bench._figure import Figure
from pyumad.wire import PathRecord, Table

ROWS = 500_000
PATH = struct.Struct(">Q16s16sHHIBBHHBBBB6s")
DLID = 3


def measure() -> Iterator[Figure]:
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

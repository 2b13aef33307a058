"""Writing a fabric or its counters as JSON, with a node, a link or a port on each line."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from pyumad.fabric import _json_rows
from pyumad.fabric._json_parts import members
from pyumad.fabric._model import Fabric, Failure

if TYPE_CHECKING:
    from pyumad.fabric._counters import Counters

T = TypeVar("T")

FORMAT = 1
_ROWS_AT_ONCE = 64  # small enough for the allocator to reuse the memory


def fabric_lines(fabric: Fabric) -> Iterator[str]:
    origin = fabric.origin and {"guid": repr(fabric.origin.node.guid), "port": fabric.origin.number}
    yield _opening(time=fabric.time, simulated=fabric.simulated, origin=origin)
    yield from _array("nodes", _json_rows.nodes, fabric.nodes)
    yield from _array("links", _json_rows.links, fabric.links)
    yield from _array("failures", _failures, fabric.failures)
    yield "}\n"


def counter_lines(counters: Counters) -> Iterator[str]:
    yield _opening(time=counters.time, simulated=counters.simulated, seconds=counters.seconds)
    yield from _array("ports", partial(_json_rows.readings, counters), counters._rows)
    yield from _array("failures", _failures, counters.failures)
    yield "}\n"


def _opening(**values: object) -> str:
    return f'{{"format": {FORMAT}{members(**values)}'


def _array(name: str, encode: Callable[[list[T]], str], items: list[T]) -> Iterator[str]:
    yield f',\n"{name}": ['
    for start in range(0, len(items), _ROWS_AT_ONCE):
        yield (",\n" if start else "\n") + encode(items[start : start + _ROWS_AT_ONCE])
    yield "\n]" if items else "]"


def _failures(failures: list[Failure]) -> str:
    return ",\n".join(json.dumps(failure.to_json()) for failure in failures)

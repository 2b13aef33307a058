"""Reading what `pyumad counters --json` wrote. docs/counters.md gives the format."""

import time
from typing import Any

from pyumad.errors import OptionError
from pyumad.fabric import _json_file
from pyumad.fabric._counters import NAMES, UNITS, Counters
from pyumad.fabric._errors import StaleFileError, TopologyError
from pyumad.fabric._files import Path, file_name, read_text
from pyumad.fabric._json_file import Fields
from pyumad.fabric._model import MAX_PORT, Fabric, NodePort
from pyumad.fabric._tally import Tally

_CLOCK_SKEW = 60  # seconds by which the host that wrote a file may be ahead of this one
_as_list = _json_file.exactly(list)


def load_counters(path: Path, *, max_age: float | None = None) -> Counters:
    """Read saved counters. With `max_age`, refuse any that were read more seconds ago than that."""
    if not (max_age is None or (isinstance(max_age, int | float) and max_age >= 0)):
        raise OptionError(f"max_age is a number of seconds, not {max_age!r}")
    name, command = file_name(path), "pyumad counters --json"
    counters = _json_file.read_document(read_text(path), name, "ports", command, _read)
    if max_age is not None and (cause := _staleness(counters.time, max_age)):
        raise StaleFileError(name, None, cause)
    return counters


def _staleness(written: float | None, max_age: float) -> str | None:
    if written is None:
        return "it does not say when it was written, so its age is unknown"
    age = time.time() - written
    if age < -_CLOCK_SKEW:
        return f"it is dated {-age:,.0f} s in the future; check the clocks of both hosts"
    if age > max_age:
        return (
            f"it is {age:,.0f} s old, over the limit of {max_age:g}; check the job that writes it"
        )
    return None


def _read(document: Fields) -> Counters:
    fabric = Fabric()
    items = document.objects("ports")
    tally = Tally(len(items), UNITS)
    ports: dict[NodePort, None] = {}
    for row, item in enumerate(items):
        port = _port(fabric, item)
        if port in ports:
            raise TopologyError(f"{port} is listed twice")
        ports[port] = None
        port.end_port.lid = item.get("lid", _json_file.as_lid)
        if item.values.get("remote") is not None:
            far = _port(fabric, item.object("remote"))
            if not (port.link or far.link):  # ports that share a GUID may disagree
                width, speed = (
                    item.get("width", _json_file.as_width),
                    item.get("speed", _json_file.as_speed),
                )
                fabric.connect(port, far, width=width, speed=speed)
        values = list(map(item.values.get, NAMES))
        bad = tally.put(row, values, item.get("saturated", _mask) or 0)
        if bad is not None:
            raise TopologyError(f"{item.where}{NAMES[bad]} cannot be {values[bad]!r:.60}")
    counters = Counters(list(ports), tally, _json_file.read_failures(document))
    counters.time = document.get("time", _json_file.as_time)
    counters.simulated = document.get("simulated", _json_file.as_boolean)
    return counters


def _port(fabric: Fabric, item: Fields) -> NodePort:
    guid = item.need("guid", _json_file.as_guid)
    node = fabric.get(guid) or fabric.add_node(
        guid,
        item.need("type", _json_file.as_node_type),
        item.get("description", _json_file.as_text),
        MAX_PORT,
    )
    return node.port(item.need("port", _json_file.as_port))


def _mask(names: Any) -> int:
    """A counter that a later version adds is passed over."""
    return sum(1 << NAMES.index(name) for name in set(_as_list(names)) if name in NAMES)

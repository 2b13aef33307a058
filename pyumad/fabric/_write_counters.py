"""Writing counters as CSV and for Prometheus. docs/counters.md gives the formats."""

from collections.abc import Iterator
from functools import cache

from pyumad.fabric._counters import NAMES, Counters, names_in
from pyumad.fabric._model import Node, NodePort
from pyumad.wire._names import printable
from pyumad.wire._values import GUID

_COMMAS = (b",",) * len(NAMES)
_PLACE = "guid", "description", "port", "remote_guid", "remote_description", "remote_port"


def _csv_header(*, rates: bool) -> str:
    change = [*(f"{name}_per_second" for name in NAMES), "reset"] if rates else []
    return ",".join(["time", *_PLACE, *NAMES, "saturated", *change]) + "\n"


def _csv_rows(counters: Counters) -> Iterator[str]:
    @cache
    def named(node: Node) -> str:
        text = printable(node.description or "").replace('"', '""')
        # A spreadsheet would run such a cell as a formula, quoted or not.
        guard = "'" if text.lstrip().startswith(("=", "+", "-", "@")) else ""
        return f'{node.guid!r},"{guard}{text}"'

    tally, rise, ports = counters._tally, counters._rise, counters._ports
    time = "" if counters.time is None else f"{counters.time:.3f}"
    for row in counters._rows:
        port = ports[row]
        remote = f"{named(far.node)},{far.number}" if (far := port.remote) else ",,"
        line = f"{time},{named(port.node)},{port.number},{remote}{tally.text(row, _COMMAS, b'')},"
        line += " ".join(names_in(tally.saturated(row)))
        if rise is not None:
            line += rise.text(row, _COMMAS, b"", counters.seconds or float("inf"))
            line += "," + " ".join(names_in(rise.reset(row)))
        yield line + "\n"


def csv_lines(counters: Counters) -> Iterator[str]:
    yield _csv_header(rates=counters._rise is not None)
    yield from _csv_rows(counters)


def prometheus_lines(counters: Counters, *, sweeper: GUID | None = None) -> Iterator[str]:
    """A port is labelled by GUID and number alone, so that its series survive a change of name.

    `sweeper` tells this sweep from those of other ports, whose files a collector may merge with it.
    """
    tally, ports = counters._tally, counters._ports
    labels = {
        row: f'guid="{ports[row].node.guid!r}",port="{ports[row].number}"' for row in counters._rows
    }
    yield _family("port_info", "gauge", "The names of a port's node and of its link's far end.")
    for row, label in labels.items():
        yield f"infiniband_port_info{{{label},{_about(ports[row])}}} 1\n"
    for column, name in enumerate(NAMES):
        yield _family(f"port_{name}_total", "counter", f"The port's {name} counter.")
        start = f"infiniband_port_{name}_total{{"
        values = ((label, tally.value(row, column)) for row, label in labels.items())
        yield "".join([f"{start}{label}}} {n}\n" for label, n in values if n is not None])
    yield _family("port_saturated", "gauge", "The counter is at its ceiling and no longer counts.")
    for row, label in labels.items():
        for name in names_in(tally.saturated(row)):
            yield f'infiniband_port_saturated{{{label},counter="{name}"}} 1\n'
    yield _family("sweep_failures", "gauge", "Nodes and ports that the sweep could not read.")
    whose = "" if sweeper is None else f'{{sweeper="{sweeper!r}"}}'
    yield f"infiniband_sweep_failures{whose} {len(counters.failures)}\n"


def _family(name: str, kind: str, meaning: str) -> str:
    return f"# HELP infiniband_{name} {meaning}\n# TYPE infiniband_{name} {kind}\n"


def _about(port: NodePort) -> str:
    about: dict[str, object] = {"type": port.node.type, "description": port.node.description}
    if port.link and (far := port.remote):
        about |= {
            "remote_guid": far.node.guid,
            "remote_description": far.node.description,
            "remote_port": far.number,
            "width": port.link.width,
            "speed": port.link.speed,
        }
    return ",".join(f'{key}="{_label(value)}"' for key, value in about.items() if value is not None)


def _label(value: object) -> str:
    return printable(str(value)).replace("\\", "\\\\").replace('"', '\\"')

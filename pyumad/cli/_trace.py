"""`pyumad trace`."""

from collections.abc import Iterator, Sequence
from typing import Any

import click

from pyumad.cli._common import Settings, common_options, pass_settings
from pyumad.cli._nodes import mapped_name, rename
from pyumad.cli._output import PARTIAL, complain, show_json, show_table
from pyumad.cli._sweeps import rate_text, report
from pyumad.errors import UnknownNodeError
from pyumad.fabric import Counters, Hop, NodePort, Reading, TraceError


@click.command("trace")
@click.argument("source", metavar="SRC")
@click.argument("destination", metavar="DST")
@click.option("--counters", "with_counters", is_flag=True, help="Show each port's errors.")
@common_options()
@pass_settings
def command(settings: Settings, source: str, destination: str, with_counters: bool) -> int:
    """Follow the forwarding tables from SRC to DST: each a LID, GUID, GID or description.

    A loop or a dead end shows the route as far as it goes, and exits with 3.
    """
    hops: Sequence[Hop]
    fault = counters = None
    with settings.open() as port:
        try:
            hops = port.trace(mapped_name(settings, source), mapped_name(settings, destination))
        except TraceError as error:
            if not error.hops:
                raise
            hops, fault = error.hops, error
        rename(settings, (hop.node for hop in hops))
        if with_counters:
            counters = port.counters(end for hop in hops for end in hop.ports)
    if settings.json:
        show_json([_json(hop, counters) for hop in hops])
    else:
        headings = ("node", "type", "guid", "lid", "in", "out", "link", "errors")
        shown = len(headings) - (counters is None)
        show_table(headings[:shown], (_row(hop, counters)[:shown] for hop in hops))
    status = report(counters.failures, "table") if counters is not None else 0
    if fault:
        complain(str(fault))
    return PARTIAL if fault else status


def _lid(hop: Hop) -> int | None:
    return hop.ports[0].end_port.lid if hop.ports else hop.node.lid


def _number(port: NodePort | None) -> int | None:
    return port.number if port else None


def _readings(hop: Hop, counters: Counters) -> Iterator[tuple[str, Reading | None]]:
    for side, port in ("in", hop.in_port), ("out", hop.out_port):
        try:
            if port:
                yield side, counters[port]
        except UnknownNodeError:
            yield side, None


def _row(hop: Hop, counters: Counters | None) -> tuple[object, ...]:
    node, link = hop.node, hop.out_port.link if hop.out_port else None
    rate = rate_text(link)
    errors = [
        f"{side}: {_errors(reading)}"
        for side, reading in (() if counters is None else _readings(hop, counters))
        if reading is None or reading.errors
    ]
    return (
        *(node.description, node.type, node.guid, _lid(hop)),
        *(_number(hop.in_port), _number(hop.out_port)),
        f"{rate} (degraded)" if link and link.degraded else rate,
        "; ".join(errors) or None,
    )


def _errors(reading: Reading | None) -> str:
    if reading is None:
        return "not read"
    return ", ".join(
        f"{name} {count}" + " (saturated)" * (name in reading.saturated)
        for name, count in reading.errors.items()
    )


def _json(hop: Hop, counters: Counters | None) -> dict[str, Any]:
    """The width and speed are those of the link that leads on."""
    node, link = hop.node, hop.out_port.link if hop.out_port else None
    values: dict[str, Any] = {
        "guid": str(node.guid),
        "type": str(node.type),
        "description": node.description,
        "lid": _lid(hop),
        "in_port": _number(hop.in_port),
        "out_port": _number(hop.out_port),
        "width": str(link.width) if link and link.width else None,
        "speed": str(link.speed) if link and link.speed else None,
        "rate": link.rate if link else None,
        "degraded": link.degraded if link else None,
    }
    if counters is not None:
        values |= {"in_counters": None, "out_counters": None}
        for side, reading in _readings(hop, counters):
            if reading:
                counts = {name: reading[name] for name in Counters.NAMES}
                values[f"{side}_counters"] = counts | {"saturated": reading.saturated}
    return values

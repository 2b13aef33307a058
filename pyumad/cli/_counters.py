"""`pyumad counters`."""

import sys
import time
from collections.abc import Iterator
from itertools import islice

import click

from pyumad import Port
from pyumad.cli._common import Settings, common_options, pass_settings
from pyumad.cli._nodes import mapped_name
from pyumad.cli._output import show_fields, show_table
from pyumad.cli._sweeps import (
    chosen_format,
    counted,
    emit,
    end_text,
    output_options,
    progress_bar,
    rate_text,
    report,
    without_collection,
)
from pyumad.fabric import Counters, Fabric, NodePort, Reading
from pyumad.fabric._formats import COUNTER_FORMATS, pieces

_MAX_INTERVAL = 86_400


def _interval(text: str) -> float:
    seconds = float(text)
    if not 0 < seconds <= _MAX_INTERVAL:
        raise ValueError(f"{text} is not a number of seconds above 0 and up to {_MAX_INTERVAL}")
    return seconds


@click.command("counters")
@click.argument("node", required=False)
@click.argument("number", metavar="[PORT]", type=click.IntRange(0, 254), required=False)
@click.option("--errors", is_flag=True, help="Only ports with errors; with --watch, new errors.")
@click.option("--watch", metavar="SECONDS", type=_interval, help="Keep reading, and give rates.")
@click.option("--count", metavar="N", type=click.IntRange(1), help="End --watch after N reports.")
@click.option("--clear", is_flag=True, help="Zero every counter that was read, for all observers.")
@output_options(COUNTER_FORMATS)
@common_options()
@pass_settings
def command(
    settings: Settings,
    node: str | None,
    number: int | None,
    errors: bool,
    watch: float | None,
    count: int | None,
    clear: bool,
    form: str | None,
    output: str | None,
) -> int:
    """Read the counters of every linked port, or of one NODE: a LID, GUID, GID or description."""
    form = chosen_format(settings, form, output)
    if watch and clear:
        raise click.UsageError("--watch gives rates without clearing; drop --clear")
    if count and not watch:
        raise click.UsageError("--count needs --watch")
    status = 0
    with settings.open(realtime=bool(watch)) as port:
        with without_collection():
            ports, first = _first_sweep(port, settings, node, number, clear)
        sweeps = islice(_later_sweeps(port, ports, first, watch), count) if watch else [first]
        for index, counters in enumerate(sweeps):
            shown = counters.troubled() if errors else counters
            if form == "table":
                _show(shown, len(counters), every_counter=number is not None and not errors)
            elif watch and not output:
                _stream(shown, form, first=index == 0)
            else:
                emit(pieces(shown, form), output)
            sys.stdout.flush()
            status |= report(counters.failures, form)
    return status


def _first_sweep(
    port: Port, settings: Settings, node: str | None, number: int | None, clear: bool
) -> tuple[Fabric | list[NodePort], Counters]:
    """The counters, and what to read again for the next sweep."""
    names = settings.node_names
    if node is None:
        with progress_bar("Discovering") as progress:
            fabric = port.discover(progress=progress)
        fabric.rename(names)
        with progress_bar("Reading counters") as progress:
            return fabric, port.counters(fabric, clear=clear, progress=progress)
    counters = port.counters(mapped_name(settings, node), port=number, clear=clear)
    ports = counters._ports
    for end in (*ports, *filter(None, (each.remote for each in ports))):
        end.node.description = names.get(end.node.guid, end.node.description)
    return ports, counters


def _later_sweeps(
    port: Port, ports: Fabric | list[NodePort], earlier: Counters, interval: float
) -> Iterator[Counters]:
    due = time.monotonic()
    while True:
        due = max(due + interval, time.monotonic())
        time.sleep(max(due - time.monotonic(), 0))
        counters = port.counters(ports)
        yield counters.since(earlier)
        earlier = counters


def _stream(counters: Counters, form: str, *, first: bool) -> None:
    """Add a sweep to stdout: JSON as one line, and CSV under one header."""
    text = pieces(counters, form)
    if form == "json":
        sys.stdout.writelines(piece.replace("\n", "") for piece in text)
        print()
    else:
        sys.stdout.writelines(islice(text, 1 if form == "csv" and not first else 0, None))


def _show(counters: Counters, read: int, *, every_counter: bool) -> None:
    rates = counters.seconds is not None
    if rates:
        print(f"\n{time.ctime(counters.time)}, over {counters.seconds:.2f} s")
    if every_counter:
        for reading in counters:
            place = dict(zip(("port", "remote", "link"), _place(reading.port), strict=True))
            show_fields(place | {name: _detail(reading, name, rates) for name in Counters.NAMES})
        return
    amount, headings = (_rate, ("xmit/s", "rcv/s")) if rates else (_total, ("xmit", "rcv"))
    rows = [
        (
            *_place(reading.port),
            amount(reading, "xmit_bytes"),
            amount(reading, "rcv_bytes"),
            _errors(reading, rates),
        )
        for reading in counters
    ]
    if rows:
        show_table(("port", "remote", "link", *headings, "errors"), rows)
        print()
    troubled = len(counters.troubled())
    print(f"{counted(read, 'port')} read, {troubled:,} with {'new ' * rates}errors")


def _place(port: NodePort) -> tuple[str | None, ...]:
    return end_text(port), end_text(port.remote), rate_text(port.link)


def _errors(reading: Reading, rates: bool) -> str | None:
    def one(name: str, value: int) -> str:
        return f"{name} {'+' * rates}{value}{_caveat(reading, name)}"

    return ", ".join(one(*error) for error in reading.errors.items()) or None


def _caveat(reading: Reading, name: str) -> str:
    return " (saturated)" if name in reading.saturated else " (reset)" * (name in reading.reset)


def _detail(reading: Reading, name: str, rates: bool) -> str | None:
    if reading[name] is None:
        return None
    rate = reading.rate(name) if rates else None
    return f"{reading[name]}{_caveat(reading, name)}" + (f"  {rate:,.1f}/s" if rate else "")


def _total(reading: Reading, name: str) -> str | None:
    return "saturated" if name in reading.saturated else _size(reading[name])


def _rate(reading: Reading, name: str) -> str | None:
    return _caveat(reading, name).strip(" ()") or _size(reading.rate(name))


def _size(amount: float | None) -> str | None:
    if amount is None:
        return None
    power = min((len(str(int(amount))) - 1) // 3, 6)
    return f"{amount / 1000**power:.1f} {' kMGTPE'[power]}B" if power else f"{amount:.0f} B"

"""`pyumad counters`."""

import math
import sys
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from typing import Any, NamedTuple

import click

from pyumad import Port
from pyumad.cli import _health
from pyumad.cli._common import Settings, common_options, pass_settings, seconds
from pyumad.cli._nodes import mapped_name, rename
from pyumad.cli._output import FINDINGS, show_fields, show_table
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
from pyumad.fabric import Counters, Fabric, Finding, NodePort, Reading, findings
from pyumad.fabric._formats import COUNTER_FORMATS, pieces


@click.command("counters")
@click.argument("node", required=False)
@click.argument("number", metavar="[PORT]", type=click.IntRange(0, 254), required=False)
@click.option("--errors", is_flag=True, help="Only ports with errors, or with new ones.")
@click.option("--watch", metavar="SECONDS", type=seconds, help="Keep reading, and give rates.")
@click.option(
    "--count", "reports", metavar="N", type=click.IntRange(1), help="End --watch after N reports."
)
@click.option("--clear", is_flag=True, help="Zero every counter that was read, for all observers.")
@click.option("--from", "source", metavar="FILE", help="Read saved counters, not the fabric.")
@click.option("--max-age", metavar="SECONDS", type=seconds, help="Fail if --from is any older.")
@click.option("--since", metavar="FILE", help="Give the change since these saved counters.")
@click.option(
    "--threshold",
    "limits",
    metavar="NAME=N",
    multiple=True,
    help="Report a counter above N, or never if N is 'off'. 'errors' stands for every error "
    "counter that is not named. [default: errors=0]",
)
@click.option("--check", is_flag=True, help="Exit with 4 if a counter is above its threshold.")
@output_options(COUNTER_FORMATS)
@common_options()
@pass_settings
def command(settings: Settings, /, **given: Any) -> int:
    """Read the counters of every linked port, or of one NODE: a LID, GUID, GID or description."""
    given["form"] = chosen_format(settings, given["form"], given["output"])
    run = _Run(**given)
    run.refuse_contradictions()
    thresholds = _health.parse_thresholds(run.limits) if run.limits or run.check else None
    status = 0
    with closing(_sweeps(settings, run)) as sweeps:
        for index, counters in enumerate(sweeps):
            found = None
            if thresholds is not None:
                starting = run.since and counters.seconds is None
                found = [] if starting else findings(counters, thresholds)
            _write(run, counters, found, first=index == 0)
            sys.stdout.flush()
            status = max(status, report(counters.failures, run.form))
            if run.check and found:
                status = FINDINGS
    return status


class _Run(NamedTuple):
    """The command's own options."""

    node: str | None
    number: int | None
    errors: bool
    watch: float | None
    reports: int | None
    clear: bool
    source: str | None
    max_age: float | None
    since: str | None
    limits: tuple[str, ...]
    check: bool
    form: str
    output: str | None

    def refuse_contradictions(self) -> None:
        live = self.watch or self.clear
        for contradictory, message in (
            (self.watch and self.clear, "--watch gives rates without clearing; drop --clear"),
            (self.reports and not self.watch, "--count needs --watch"),
            (self.max_age and not self.source, "--max-age needs --from"),
            (self.source and live, "--from reads a file; drop --watch and --clear"),
            (self.since and live, "--since compares one reading; drop --watch and --clear"),
        ):
            if contradictory:
                raise click.UsageError(message)


def _sweeps(settings: Settings, run: _Run) -> Generator[Counters, None, None]:
    earlier = _health.baseline(run.since, run.output) if run.since else None
    if run.source:
        counters = _health.saved_sweep(settings, run.source, run.max_age, run.node, run.number)
    else:
        end = time.monotonic() + (settings.deadline or math.inf)
        with settings.open(realtime=bool(run.watch)) as port:
            with without_collection():
                ports, counters = _first_sweep(port, settings, run)
            if run.watch:
                yield from islice(_later_sweeps(port, ports, counters, run.watch, end), run.reports)
                return
    yield counters if earlier is None else _health.compare(counters, earlier, str(run.since))


def _first_sweep(
    port: Port, settings: Settings, run: _Run
) -> tuple[Fabric | list[NodePort], Counters]:
    """The counters, and what to read again for the next sweep."""
    names = settings.node_names
    if run.node is None:
        with progress_bar("Discovering") as progress:
            fabric = port.discover(progress=progress)
        fabric.rename(names)
        with progress_bar("Reading counters") as progress:
            return fabric, port.counters(fabric, clear=run.clear, progress=progress)
    counters = port.counters(mapped_name(settings, run.node), port=run.number, clear=run.clear)
    ports = counters._ports
    rename(settings, (end.node for each in ports for end in (each, each.remote) if end))
    return ports, counters


def _later_sweeps(
    port: Port, ports: Fabric | list[NodePort], earlier: Counters, interval: float, end: float
) -> Iterator[Counters]:
    due = time.monotonic() + interval
    if due >= end:
        raise click.UsageError("--deadline leaves no time for one interval of --watch")
    while due < end:
        time.sleep(max(due - time.monotonic(), 0))
        counters = port.counters(ports)
        yield counters.since(earlier)
        earlier, due = counters, max(due + interval, time.monotonic())


def _write(run: _Run, counters: Counters, found: list[Finding] | None, *, first: bool) -> None:
    shown = counters
    if run.errors:
        shown = counters.troubled() if found is None else counters._only({f.port for f in found})
    if run.form == "table":
        if found is None:
            _show(shown, len(counters), every_counter=run.number is not None and not run.errors)
        else:
            _health.show_findings(found, counters)
        return
    text = pieces(shown, run.form)
    if found is not None:
        _health.complain_of(found, counters)
        text = _health.with_findings(text, found) if run.form == "json" else text
    if run.watch and not run.output:
        _stream(text, run.form, first=first)
    else:
        emit(text, run.output)


def _stream(text: Iterator[str], form: str, *, first: bool) -> None:
    """Add a sweep to stdout: JSON as one line, and CSV under one header."""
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

"""What `pyumad counters` needs to be a health check: saved sweeps, thresholds and findings."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import click

import pyumad
from pyumad.cli._common import Settings
from pyumad.cli._nodes import mapped_name
from pyumad.cli._output import complain, show_table
from pyumad.cli._sweeps import counted, end_text, rate_text, without_collection
from pyumad.errors import OptionError, UnknownNodeError
from pyumad.fabric import Counters, Finding, NodePort
from pyumad.fabric._health import limits_of


def parse_thresholds(texts: Sequence[str]) -> dict[str, int | None]:
    thresholds: dict[str, int | None] = {}
    for text in texts:
        name, _, limit = (part.strip().lower() for part in text.partition("="))
        name = name.replace("-", "_")
        if not (limit == "off" or (limit.isdecimal() and len(limit) < 30)):
            raise click.UsageError(
                f"--threshold takes NAME=N or NAME=off, as in symbol_errors=10, not {text!r}"
            )
        if name in thresholds:
            raise click.UsageError(f"--threshold names {name} twice")
        thresholds[name] = None if limit == "off" else int(limit)
    limits_of(thresholds)  # a mistyped name should not cost a sweep
    return thresholds


def saved_sweep(
    settings: Settings, path: str, max_age: float | None, node: str | None, number: int | None
) -> Counters:
    from pyumad.fabric._counters_file import load_with_fabric

    with without_collection():
        counters, fabric = load_with_fabric(path, max_age)
    if counters.simulated:
        complain(f"{path} is of a simulated fabric")
    if node is not None:
        chosen = fabric.node(mapped_name(settings, node))
        counters = counters._only({p for p in chosen.ports.values() if number in (None, p.number)})
        if not counters:
            where = chosen if number is None else f"{chosen} port {number}"
            raise UnknownNodeError(f"{path} has no reading for {where}")
    fabric.rename(settings.node_names)
    return counters


def baseline(path: str, output: str | None) -> Counters | None:
    """None on the first run of a job that keeps its own baseline."""
    if output and os.path.realpath(output) == os.path.realpath(path) and not os.path.exists(path):
        complain(f"{path} does not exist yet, so this run only starts it")
        return None
    with without_collection():
        return pyumad.fabric.load_counters(path)


def compare(counters: Counters, earlier: Counters, path: str) -> Counters:
    if {counters.simulated, earlier.simulated} == {True, False}:
        kinds = ("simulated", "real") if earlier.simulated else ("real", "simulated")
        raise OptionError("{} is of a {} fabric, and this one is {}".format(path, *kinds))
    if counters.time and earlier.time and earlier.time > counters.time:
        raise OptionError(f"{path} is dated later than the counters that it is to be compared with")
    return counters.since(earlier)


def show_findings(found: Sequence[Finding], counters: Counters) -> None:
    """With nothing found and nobody watching, say nothing, so that cron sends no mail."""
    if found:
        rows = (
            (end_text(f.port), end_text(f.port.remote), rate_text(f.port.link), _text(f, counters))
            for f in found
        )
        show_table(("port", "remote", "link", "finding"), rows)
        print()
    if found or sys.stdout.isatty():
        print(f"{counted(len(counters), 'port')} read, {counted(len(found), 'finding')}")


def complain_of(found: Sequence[Finding], counters: Counters) -> None:
    for finding in found:
        ends = filter(None, map(end_text, (finding.port, finding.port.remote)))
        complain(f"{' to '.join(ends)}: {_text(finding, counters)}")


def _text(finding: Finding, counters: Counters) -> str:
    notes = [
        *["saturated, so it may be rising unseen"] * finding.saturated,
        *["reset meanwhile, so at least that"] * finding.reset,
        *["no earlier reading"] * (counters.seconds is not None and not finding.earlier),
        f"threshold {finding.threshold}",
    ]
    return f"{finding.counter} {'+' * finding.earlier}{finding.amount} ({'; '.join(notes)})"


def with_findings(document: Iterator[str], found: Sequence[Finding]) -> Iterator[str]:
    """Add them to the counters' JSON, whose first piece opens the object."""

    def end(port: NodePort) -> dict[str, Any]:
        node = port.node
        return {"guid": str(node.guid), "description": node.description, "port": port.number}

    def values(finding: Finding) -> dict[str, Any]:
        far = finding.port.remote
        return vars(finding) | end(finding.port) | {"remote": far and end(far)}

    yield next(document)
    yield f',\n"findings": {json.dumps(list(map(values, found)))}'
    yield from document

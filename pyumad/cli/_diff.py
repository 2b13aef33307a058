"""`pyumad diff`."""

import sys
from collections.abc import Iterator
from typing import Any

import click

from pyumad.cli._common import Settings, common_options, pass_settings
from pyumad.cli._output import FINDINGS, PARTIAL, complain, show_json, show_table
from pyumad.cli._sweeps import counted, end_text, rate_text, without_collection
from pyumad.fabric import Diff, Link, Node, NodePort, diff, load
from pyumad.fabric._json_parts import rate_values


@click.command("diff")
@click.argument("old")
@click.argument("new")
@click.option("--check", is_flag=True, help="Exit with 4 if anything differs.")
@common_options()
@pass_settings
def command(settings: Settings, old: str, new: str, check: bool) -> int:
    """Compare two snapshots or dumps: nodes and cables added, gone, moved or slower."""
    with without_collection():
        before, after = load(old), load(new)
        for fabric in before, after:
            fabric.rename(settings.node_names)
        changes = diff(before, after)
    if settings.json:
        show_json(_json(changes))
    elif changes:
        show_table(("change", "what", "detail"), _rows(changes))
    elif not check or sys.stdout.isatty():
        print("No differences.")
    for path, fabric, seems in (old, before, "added"), (new, after, "removed"):
        if failures := fabric.failures:
            complain(
                f"{path} is partial, so what seems {seems} may only be missing from it. "
                f"It has {counted(len(failures), 'failure')}, such as: {failures[0].message}"
            )
    if check and changes:
        return FINDINGS
    return 0 if before.complete and after.complete else PARTIAL


def _rows(changes: Diff) -> Iterator[tuple[str, str | None, str | None]]:
    def cable(link: Link) -> str:
        return f"{end_text(link.a)} to {end_text(link.b)}"

    for change, nodes, links in (
        ("added", changes.added_nodes, changes.added_links),
        ("removed", changes.removed_nodes, changes.removed_links),
    ):
        yield from ((change, node.name, f"{node.type} {node.guid}") for node in nodes)
        yield from ((change, cable(link), rate_text(link)) for link in links)
    for move in changes.moved:
        yield "moved", end_text(move.port), f"from {end_text(move.old)} to {end_text(move.new)}"
    for slow in changes.degraded:
        yield "degraded", cable(slow.new), f"from {rate_text(slow.old)} to {rate_text(slow.new)}"


def _json(changes: Diff) -> dict[str, Any]:
    def named(node: Node) -> dict[str, Any]:
        return {"guid": str(node.guid), "type": str(node.type), "description": node.description}

    def end(port: NodePort) -> dict[str, Any]:
        return named(port.node) | {"port": port.number}

    def cable(link: Link) -> dict[str, Any]:
        return {"a": end(link.a), "b": end(link.b)}

    def listed(nodes: list[Node], links: list[Link]) -> list[dict[str, Any]]:
        return [{"kind": "node"} | named(node) for node in nodes] + [
            {"kind": "link"} | cable(link) | rate_values(link) for link in links
        ]

    return {
        "added": listed(changes.added_nodes, changes.added_links),
        "removed": listed(changes.removed_nodes, changes.removed_links),
        "moved": [
            end(move.port) | {"old": end(move.old), "new": end(move.new)} for move in changes.moved
        ],
        "degraded": [
            cable(slow.new) | {"old": rate_values(slow.old), "new": rate_values(slow.new)}
            for slow in changes.degraded
        ],
    }

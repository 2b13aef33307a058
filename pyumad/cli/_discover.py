"""`pyumad discover`."""

from collections import Counter

import click

import pyumad
from pyumad.cli._common import Settings, common_options, pass_settings
from pyumad.cli._output import show_table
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
from pyumad.fabric._formats import FABRIC_FORMATS, pieces
from pyumad.fabric._model import Fabric, Node

_LISTED_HOSTS = 64  # with more, the summary lists switches and routers only


@click.command("discover")
@click.option("--from", "source", metavar="FILE", help="Read a snapshot or dump, not the fabric.")
@output_options(FABRIC_FORMATS)
@common_options()
@pass_settings
def command(settings: Settings, source: str | None, form: str | None, output: str | None) -> int:
    """Find every node and link. No subnet manager is needed.

    json is a snapshot, which --from, --sim and diff read; dot is for Graphviz; slurm is
    topology.conf.
    """
    form = chosen_format(settings, form, output)
    names = settings.node_names
    with without_collection():
        if source is None:
            with settings.open() as port, progress_bar("Discovering") as progress:
                fabric = port.discover(progress=progress)
        else:
            fabric = pyumad.fabric.load(source)
        fabric.rename(names)
        if form == "table":
            _summarise(fabric)
        else:
            emit(pieces(fabric, form), output)
    return report(fabric.failures, form)


def _summarise(fabric: Fabric) -> None:
    switches, cas, routers = fabric.switches, fabric.cas, fabric.routers
    listed = [*switches, *routers, *(cas if len(cas) <= _LISTED_HOSTS else ())]
    listed.sort(key=lambda node: (not node.is_switch, node.name))
    show_table(("node", "type", "guid", "lid", "linked", "ports"), map(_row, listed))

    kinds = ("switch", switches), ("CA", cas), ("router", routers), ("link", fabric.links)
    print("\n" + ", ".join(counted(len(things), noun) for noun, things in kinds))
    rates = Counter(rate_text(link) or "unknown" for link in fabric.links)
    if rates:
        print(", ".join(f"{count:,} at {rate}" for rate, count in rates.most_common()))

    if slow := [link for link in fabric.links if link.degraded]:
        print(f"\n{counted(len(slow), 'link')} below what both ends support:")
        show_table(
            ("from", "to", "runs at", "could run at"),
            (
                (
                    end_text(link.a),
                    end_text(link.b),
                    rate_text(link),
                    f"{link.best_width or link.width} {link.best_speed or link.speed}",
                )
                for link in slow
            ),
        )


def _row(node: Node) -> tuple[object, ...]:
    linked = sum(port.link is not None for port in node.ports.values())
    return node.description, node.type, node.guid, node.lid, linked, node.port_count

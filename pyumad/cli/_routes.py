"""`pyumad routes`."""

import click

from pyumad.cli._common import Settings, common_options, pass_settings
from pyumad.cli._nodes import mapped_name
from pyumad.cli._output import show_json, show_table
from pyumad.cli._sweeps import progress_bar, report, without_collection
from pyumad.fabric import Fabric, Node

_COLUMNS = ("lid", "port", "guid", "description")


@click.command("routes")
@click.argument("switch")
@click.option("-n", "--no-names", is_flag=True, help="Do not discover who has each LID.")
@common_options()
@pass_settings
def command(settings: Settings, switch: str, no_names: bool) -> int:
    """List the port that SWITCH sends each LID out of. Port 0 is the switch itself."""
    fabric = Fabric()
    with settings.open() as port, without_collection():
        table = port.routes(mapped_name(settings, switch))
        if not no_names:
            with progress_bar("Discovering") as progress:
                fabric = port.discover(progress=progress)
    fabric.rename(settings.node_names)
    owners = _owners(fabric)
    rows = [
        (lid, number, *((str(n.guid), n.description) if (n := owners.get(lid)) else (None, None)))
        for lid, number in table.ports.items()
    ]
    if settings.json:
        show_json([dict(zip(_COLUMNS, row, strict=True)) for row in rows])
    else:
        shown = 2 if no_names else len(_COLUMNS)
        show_table(_COLUMNS[:shown], (row[:shown] for row in rows))
    return report(fabric.failures, "table")


def _owners(fabric: Fabric) -> dict[int, Node]:
    return {
        end.lid + offset: end.node
        for end in fabric.end_ports
        if end.lid
        for offset in range(1 << (end.lmc or 0))
    }

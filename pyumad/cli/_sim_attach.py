"""`pyumad sim attach`."""

import sys

import click

from pyumad.cli._common import Settings, common_options, pass_settings
from pyumad.cli._output import show_json, show_table

_COLUMNS = ("description", "ca", "port", "lid", "device")


@click.command("attach")
@click.argument("spec")
@click.option("--hosts", metavar="NAME,...", help="The hosts to plug in. [default: one]")
@click.option("--no-sm", is_flag=True, help="Leave the fabric for a real subnet manager.")
@common_options()
@pass_settings
def command(settings: Settings, spec: str, hosts: str | None, no_sm: bool) -> None:
    """Plug simulated hosts into this kernel, until interrupted.

    Each becomes a real /dev/infiniband/umadN. Needs root and the pyumad_hca module. SPEC is demo,
    fat-tree:HOSTS or a topology file.
    """
    from pyumad.sim import Simulation
    from pyumad.sim._attach import Attachment
    from pyumad.transport import ports

    simulation = Simulation(
        spec, seed=settings.sim_seed, loss=settings.sim_loss, realtime=True, sm=not no_sm
    )
    names = [name.strip() for name in (hosts or "").split(",") if name.strip()]
    with Attachment(simulation) as attachment:
        adapters = list(map(attachment.plug, names)) or [attachment.plug(settings.sim_host)]
        attached = [port for port in ports() if port.ca in adapters]
        if settings.json:
            show_json([port.to_json() for port in attached])
        else:
            show_table(_COLUMNS, [[getattr(port, name) for name in _COLUMNS] for port in attached])
        sys.stdout.flush()  # a script waits for this
        attachment.serve()

"""`pyumad sim`."""

import click

from pyumad.cli import LazyGroup
from pyumad.cli._common import common_options

_COMMANDS = {"run": "_sim_run", "serve": "_sim_serve", "attach": "_sim_attach"}


@click.group("sim", cls=LazyGroup, modules=_COMMANDS)
@common_options()
def command() -> None:
    """Share a simulated fabric with other programs."""

"""`pyumad sim`."""

import click

from pyumad.cli import LazyGroup
from pyumad.cli._common import common_options


@click.group("sim", cls=LazyGroup, modules={"attach": "_sim_attach"})
@common_options()
def command() -> None:
    """Share a simulated fabric with other programs."""

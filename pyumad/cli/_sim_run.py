"""`pyumad sim run`."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing

import click

from pyumad.cli._common import Settings, common_options, pass_settings
from pyumad.cli._output import complain

_CANNOT_RUN, _NOT_FOUND = 126, 127  # as in a shell


@click.command("run")
@click.argument("spec")
@click.argument("program", metavar="-- COMMAND...", nargs=-1, required=True)
@click.option("--no-sm", is_flag=True, help="Leave the fabric for a real subnet manager.")
@common_options()
@pass_settings
def command(settings: Settings, spec: str, program: Sequence[str], no_sm: bool) -> int:
    """Run an unmodified program or script on a simulated fabric, and pass on its exit status.

    SPEC is demo, fat-tree:HOSTS, a topology file, or the socket of `pyumad sim serve`. The command
    runs on --sim-host; within a script, PYUMAD_SIM_HOST=NAME moves one program to another host.

    For example: pyumad sim run fat-tree:648 -- ibnetdiscover
    """
    from pyumad.sim._connect import is_served
    from pyumad.sim._serve import _command

    if is_served(spec):
        from pyumad.sim._serve._client import Connection
        from pyumad.sim._serve._environment import environment

        if no_sm or settings.sim_loss or settings.sim_seed:
            raise click.UsageError(
                "that fabric is running already: give --no-sm, --sim-loss and --sim-seed "
                "to `pyumad sim serve`"
            )
        with closing(Connection(spec, settings.sim_host)) as connection:
            connection.look()
        return _start(_command.become, program, environment(spec, settings.sim_host))

    from pyumad.sim import Simulation
    from pyumad.sim._serve._server import Server

    simulation = Simulation(
        spec, seed=settings.sim_seed, loss=settings.sim_loss, realtime=True, sm=not no_sm
    )
    with _command.signals_held(), Server(simulation) as server:
        return _start(_command.run, program, server.environment(settings.sim_host))


def _start(
    how: Callable[[Sequence[str], Mapping[str, str]], int],
    program: Sequence[str],
    environment: Mapping[str, str],
) -> int:
    os.environ["PATH"] = environment["PATH"]  # which is where posix_spawnp looks
    try:
        return how(program, environment)
    except (OSError, ValueError) as error:
        complain(f"cannot run {program[0]!r}: {getattr(error, 'strerror', error)}")
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_RUN

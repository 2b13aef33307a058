from contextlib import ExitStack

import pytest

import pyumad
from pyumad.sim import Simulation


@pytest.fixture
def sim():
    return Simulation("demo")


@pytest.fixture
def open_host(sim):
    """Opens a host's port. A second open of one host stands for another process there."""
    with ExitStack() as stack:
        yield lambda host="login", **options: stack.enter_context(
            pyumad.open(sim=sim, sim_host=host, **options)
        )


@pytest.fixture
def port(open_host):
    return open_host()

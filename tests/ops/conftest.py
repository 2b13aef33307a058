import pytest

import pyumad
from pyumad.cli._common import Settings
from pyumad.sim import Simulation
from tests.rigs import cli


@pytest.fixture
def sim():
    return Simulation("demo")


@pytest.fixture
def port(sim):
    with pyumad.open(sim=sim) as port:
        yield port


@pytest.fixture
def run(sim, monkeypatch):
    """The command line, on this test's own fabric."""
    monkeypatch.setattr(Settings, "simulation", lambda self, realtime=False: sim)
    return cli.pyumad

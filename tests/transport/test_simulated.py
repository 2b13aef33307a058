from contextlib import ExitStack, closing

import pytest

from pyumad.sim import Simulation
from tests.transport.contract import Contract


class TestSimulatedUmad(Contract):
    @pytest.fixture
    def simulation(self):
        return Simulation("demo")

    @pytest.fixture
    def connect(self, simulation):
        with ExitStack() as stack:
            yield lambda host: stack.enter_context(closing(simulation._connect(host)))

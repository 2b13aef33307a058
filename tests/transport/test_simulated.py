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


def test_a_port_that_no_sm_has_configured_has_no_lids_as_in_sysfs():
    with closing(Simulation("demo", sm=False)._connect("gpu1")) as transport:
        assert (transport.describe().lid, transport.describe().sm_lid) == (None, None)

from contextlib import closing
from functools import partial

import pytest

from pyumad.transport._device import Device
from pyumad.transport._sysfs import Sysfs
from tests.transport.contract import Contract


class TestUmadDevice(Contract):
    legacy = False

    @pytest.fixture
    def simulation(self, fabric):
        return fabric.simulation

    @pytest.fixture
    def connect(self, fabric):
        sysfs = Sysfs()
        ports = {port.description: port for port in sysfs.ports(pkeys=False)}

        def connect(host):
            port = ports[host]
            device = Device(port.device, partial(sysfs.refresh, port), legacy=self.legacy)
            return fabric.enter_context(closing(device))

        return connect


class TestFirstAbi(TestUmadDevice):
    """REGISTER_AGENT and the 56-byte header."""

    legacy = True

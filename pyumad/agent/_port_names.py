"""This host's ports as people name them: by port GUID, as ADAPTER:PORT, or by their adapter."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from pyumad.errors import NoPortError, OptionError
from pyumad.transport import LocalPort
from pyumad.wire import GUID


class Ports(NamedTuple):
    """The ports that go by any of these names. With no names, all."""

    names: frozenset[GUID | str] = frozenset()

    def include(self, local: LocalPort) -> bool:
        its = {local.port_guid, local.ca.lower(), f"{local.ca.lower()}:{local.port}"}
        return not self.names or bool(self.names & its)

    @property
    def wholes(self) -> set[GUID | str | None]:
        """Each name that covers one of these: itself, its adapter's, and None for every port."""
        adapters = {name.partition(":")[0] for name in self.names if isinstance(name, str)}
        return {None, *self.names, *adapters}


def port_name(given: object) -> GUID | str:
    if isinstance(given, int) and given > 0xFFFF:
        return GUID(given)
    text = str(given).strip().lower()
    if re.fullmatch(r"0x[0-9a-f]{5,16}|[0-9a-f]{16}|[0-9a-f]{4}(:[0-9a-f]{4}){3}", text):
        return GUID(int(text.replace(":", ""), 16))
    if re.fullmatch(r"umad\d+", text):
        raise ValueError(f"{text} may be another port after a reboot; give its port GUID")
    if not isinstance(given, str) or not re.fullmatch(r"[a-z][\w.-]*(:(0|[1-9]\d*))?", text):
        raise ValueError(f'it takes a port GUID or a name like "mlx5_0:1", not {given!r}')
    return text


def find_device(name: str, ports: Mapping[str, LocalPort]) -> str:
    """The one device that the name means. That may also be the device's own, or its path."""
    if (device := os.path.basename(name.rstrip("/")).lower()) in ports:
        return device
    try:
        named = Ports(frozenset([port_name(name)]))
        fitting = [device for device, local in ports.items() if named.include(local)]
    except ValueError:
        fitting = []
    if len(fitting) == 1:
        return fitting[0]
    choices = ", ".join(f"{device} ({ports[device]})" for device in fitting or ports)
    if fitting:
        raise OptionError(f"{name} has several ports; choose from {choices}")
    remedy = f"choose from {choices}" if ports else "there is none at all. Is ib_umad loaded?"
    raise NoPortError(f"there is no umad device {name!r}; {remedy}")

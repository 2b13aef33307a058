"""The umad device's ioctl request numbers."""

import os
from typing import NamedTuple

from ioctl_opt import IOC

_MAGIC = 0x1B
_REGISTER_SIZE, _UNREGISTER_SIZE, _REGISTER2_SIZE = 28, 4, 40


class Ioctls(NamedTuple):
    register_agent: int
    unregister_agent: int
    enable_pkey: int
    register_agent2: int


def ioctls(machine: str = os.uname().machine) -> Ioctls:
    """The numbers on `machine`. ioctl-opt knows only the generic direction bits, so we add them."""
    if machine.startswith(("ppc", "mips", "sparc", "alpha")):
        none, read, write = 1 << 29, 2 << 29, 4 << 29
    elif machine.startswith("parisc"):
        none, read, write = 0, 1 << 30, 2 << 30
    else:
        none, read, write = 0, 2 << 30, 1 << 30
    return Ioctls(
        register_agent=read | write | IOC(0, _MAGIC, 1, _REGISTER_SIZE),
        unregister_agent=write | IOC(0, _MAGIC, 2, _UNREGISTER_SIZE),
        enable_pkey=none | IOC(0, _MAGIC, 3, 0),
        register_agent2=read | write | IOC(0, _MAGIC, 4, _REGISTER2_SIZE),
    )

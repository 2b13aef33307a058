"""Local ports, and the ways MADs get in and out of them."""

from pyumad.transport._local_port import LocalPort

__all__ = ["LocalPort", "ports"]


def ports() -> list[LocalPort]:
    """Every RDMA port of this host, usable or not, in natural order of adapter and number."""
    from pyumad.transport._sysfs import Sysfs

    return Sysfs().ports()

"""Stacking the transports of one port, and choosing whose RMPP an agent uses."""

from functools import partial
from typing import Literal

from pyumad.errors import OptionError
from pyumad.rmpp import Limits
from pyumad.transport._base import Transport
from pyumad.transport._choice import choose
from pyumad.transport._registration import RmppMode
from pyumad.transport._user_rmpp import UserRmpp


def open_device(ca: str | None, port: int | None) -> Transport:
    """The umad device of the port that `ca` and `port` choose."""
    from pyumad.transport._device import Device
    from pyumad.transport._sysfs import Sysfs

    sysfs = Sysfs()
    gsi, smi = choose(sysfs.ports(pkeys=False), ca, port)
    assert gsi.device is not None and smi.device is not None  # noqa: PT018
    device = Device(gsi.device, partial(sysfs.refresh, gsi))
    if smi is gsi:
        return device
    from pyumad.transport._split import Split

    smi_device = Device(smi.device, partial(sysfs.refresh, smi))
    return Split(device, smi_device, lambda registration: registration.qpn == 0)


def with_rmpp(transport: Transport, mode: RmppMode, limits: Limits | None) -> Transport:
    """Add what `mode` needs, or refuse what it cannot honour."""
    if mode == "kmod":
        raise OptionError("the pyumad_rmpp module is not loaded")
    if mode == "user" and transport.intact:
        raise OptionError("ibsim carries no RMPP segments, so rmpp cannot be 'user' under it")
    if mode == "kernel" and limits is not None:
        raise OptionError("Linux's RMPP has fixed limits and timers; use rmpp='user' to set them")
    return transport if mode == "kernel" or transport.intact else UserRmpp(transport, limits=limits)


def rmpp_for(
    transport: Transport, mode: RmppMode, *, queries_only: bool
) -> Literal["kmod", "kernel", "user"]:
    """Whose RMPP serves an agent. Linux's never says how a send ended, so it gets only queries."""
    if mode != "auto":
        return mode
    return "kernel" if queries_only or transport.intact else "user"

"""The asyncio front end: the same names as `pyumad`, awaited."""

from collections.abc import Callable

from pyumad._port import AsyncPort as Port
from pyumad._port import connect, opener
from pyumad.engine._asyncio import AsyncioDriver
from pyumad.engine._front import opening
from pyumad.engine._options import Options
from pyumad.transport._base import Transport

__all__ = ["Port", "open"]


@opening
async def _open(connected: Callable[[], tuple[Transport, Options]]) -> Port:
    return Port(AsyncioDriver(*connected()))


open = opener(connect, _open)

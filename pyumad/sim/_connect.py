"""What `sim=` means."""

from __future__ import annotations

import os
import stat
from typing import TYPE_CHECKING, TypeGuard

from pyumad.transport._base import Transport

if TYPE_CHECKING:
    from pyumad.sim._presets import Spec
    from pyumad.sim._simulation import Simulation


def is_served(spec: object) -> TypeGuard[str | os.PathLike[str]]:
    """Whether `spec` is the socket of a running fabric, rather than a fabric to build."""
    return (
        isinstance(spec, str | os.PathLike)
        and os.path.exists(spec)
        and stat.S_ISSOCK(os.stat(spec).st_mode)
    )


def connect(sim: Spec | Simulation, host: str | int | None, port: int | None) -> Transport:
    if is_served(sim):
        from pyumad.sim._serve._client import ServedUmad

        return ServedUmad(sim, host, port)
    from pyumad.sim._simulation import Simulation

    return (sim if isinstance(sim, Simulation) else Simulation(sim))._connect(host, port)

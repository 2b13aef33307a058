"""A simulated fabric that speaks real MADs, on a virtual clock, with seeded faults."""

from pyumad.sim._faults import Fault, Faults
from pyumad.sim._frame import Frame, GlobalRoute
from pyumad.sim._simulation import Simulation

__all__ = ["Fault", "Faults", "Frame", "GlobalRoute", "Simulation"]

from collections.abc import Sequence

from pyumad.smp._route import DirectedRoute
from pyumad.wire import Mad

def build(
    method: int,
    attribute: int,
    destinations: Sequence[int | DirectedRoute],
    modifiers: int | Sequence[int],
    m_keys: int | Sequence[int],
) -> tuple[list[Mad], int]: ...

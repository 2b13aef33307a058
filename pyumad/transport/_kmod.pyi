from typing import Literal, final

from pyumad.rmpp import Limits
from pyumad.transport._base import Transport

@final
class Kmod(Transport):
    """Gives agents with `rmpp="kmod"` to the pyumad_rmpp device at `path`, and the rest to `inner`.

    `inner` must be the same port, on real time. If this raises, `inner` is still open.
    """

    preferred_rmpp: Literal["kmod"]
    def __init__(self, inner: Transport, path: str, *, limits: Limits | None = None) -> None: ...

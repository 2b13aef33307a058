from typing import Literal, final

from pyumad.rmpp import Limits
from pyumad.transport._base import Transport

@final
class UserRmpp(Transport):
    """Does RMPP for the agents registered with `rmpp="user"`, and passes all else to `inner`."""

    preferred_rmpp: Literal["user"] | None
    """Set if limits were given, since Linux's RMPP would ignore them."""
    def __init__(self, inner: Transport, *, limits: Limits | None = None) -> None: ...

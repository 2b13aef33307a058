from typing import final

from pyumad.rmpp import Limits
from pyumad.transport._base import Transport

@final
class UserRmpp(Transport):
    """Does RMPP for the agents registered with `rmpp="user"`, and passes all else to `inner`."""

    def __init__(self, inner: Transport, *, limits: Limits | None = None) -> None: ...

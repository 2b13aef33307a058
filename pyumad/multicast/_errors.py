"""Why a port cannot join or leave a group."""

from collections.abc import Sequence

from pyumad.errors import Error, OptionError
from pyumad.sa import SAError


class RefusedError(SAError):
    """A join or a leave breaks a rule of groups. `status` is None if the SA was not asked."""


class NoGroupError(RefusedError, LookupError):
    """The group does not exist, and this join may not or cannot create it."""


class MismatchError(RefusedError):
    """The group's values are not those asked for."""


class PortLimitError(RefusedError):
    """A port's link cannot carry the MTU or the rate."""


class PartitionError(RefusedError):
    """This port is not in the group's partition."""


class NotMemberError(RefusedError, LookupError):
    """This port does not hold the membership that it was to give up."""


class ProtectedError(Error):
    """Leaving would harm another user of this port, so it has to be forced."""


class ForbiddenError(Error):
    """The site's policy does not allow this join."""


class PolicyError(OptionError):
    """A policy is mistaken. `mistakes` holds each key with its cause."""

    def __init__(self, mistakes: Sequence[tuple[str, str]], source: str = "") -> None:
        lines = (": ".join(filter(None, (source, *mistake))) for mistake in mistakes)
        super().__init__("\n".join(lines))
        self.mistakes = tuple(mistakes)

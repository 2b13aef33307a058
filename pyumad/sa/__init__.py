"""The subnet administration client, `port.sa`."""

from typing import TYPE_CHECKING

from pyumad._lazy import lazy_exports
from pyumad.sa._client import AsyncSAClient, SAClient
from pyumad.sa._errors import (
    DeniedError,
    InsufficientComponentsError,
    InvalidGIDError,
    InvalidRequestError,
    NoRecordsError,
    NoResourcesError,
    NoSubnetManagerError,
    SAError,
    SASilentError,
    SAStoppedError,
    SAUnavailableError,
    TooManyRecordsError,
)
from pyumad.sa._services import AsyncService, Service
from pyumad.sa._subscriptions import AsyncSubscription, Subscription

if TYPE_CHECKING:
    from pyumad.sa._events import Event
    from pyumad.wire._traps import Trap

__all__ = [
    "AsyncSAClient",
    "AsyncService",
    "AsyncSubscription",
    "DeniedError",
    "Event",
    "InsufficientComponentsError",
    "InvalidGIDError",
    "InvalidRequestError",
    "NoRecordsError",
    "NoResourcesError",
    "NoSubnetManagerError",
    "SAClient",
    "SAError",
    "SASilentError",
    "SAStoppedError",
    "SAUnavailableError",
    "Service",
    "Subscription",
    "TooManyRecordsError",
    "Trap",
]

if not TYPE_CHECKING:
    __getattr__ = lazy_exports(
        __name__, {"pyumad.sa._events": ["Event"], "pyumad.wire._traps": ["Trap"]}
    )

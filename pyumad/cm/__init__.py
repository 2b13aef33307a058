"""The connection manager, `port.cm`, and routes across subnets."""

from pyumad.cm._client import AsyncCMClient, CMClient, DatagramService
from pyumad.cm._connection import AsyncConnection, Connection
from pyumad.cm._errors import (
    CMError,
    HandshakeTimeoutError,
    NoRouteError,
    RejectedError,
    StateError,
    StrategyError,
)
from pyumad.cm._listener import (
    Advertisement,
    AsyncAdvertisement,
    AsyncConnectionRequest,
    AsyncListener,
    ConnectionRequest,
    Listener,
)
from pyumad.cm._qp import AddressVector, QPAttributes
from pyumad.cm._route import Hop, Route, Verdict
from pyumad.cm._states import State
from pyumad.wire._cm_messages import RejectReason, SIDRStatus

__all__ = [
    "AddressVector",
    "Advertisement",
    "AsyncAdvertisement",
    "AsyncCMClient",
    "AsyncConnection",
    "AsyncConnectionRequest",
    "AsyncListener",
    "CMClient",
    "CMError",
    "Connection",
    "ConnectionRequest",
    "DatagramService",
    "HandshakeTimeoutError",
    "Hop",
    "Listener",
    "NoRouteError",
    "QPAttributes",
    "RejectReason",
    "RejectedError",
    "Route",
    "SIDRStatus",
    "State",
    "StateError",
    "StrategyError",
    "Verdict",
]

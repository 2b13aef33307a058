"""The subnet administration client, `port.sa`."""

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
    TooManyRecordsError,
)

__all__ = [
    "AsyncSAClient",
    "DeniedError",
    "InsufficientComponentsError",
    "InvalidGIDError",
    "InvalidRequestError",
    "NoRecordsError",
    "NoResourcesError",
    "NoSubnetManagerError",
    "SAClient",
    "SAError",
    "TooManyRecordsError",
]

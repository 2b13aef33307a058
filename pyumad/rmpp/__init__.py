"""RMPP, the protocol that carries messages longer than one MAD: its limits and its errors."""

from pyumad.rmpp._errors import (
    BadFirstSegmentError,
    BadLengthError,
    BadStatusError,
    BadTypeError,
    BadVersionError,
    SegmentTooBigError,
    TooManyRetriesError,
    TransferAbortedError,
    TransferError,
    TransferStoppedError,
    TransferTooLongError,
    WindowTooSmallError,
)
from pyumad.rmpp._limits import Limits

__all__ = [
    "BadFirstSegmentError",
    "BadLengthError",
    "BadStatusError",
    "BadTypeError",
    "BadVersionError",
    "Limits",
    "SegmentTooBigError",
    "TooManyRetriesError",
    "TransferAbortedError",
    "TransferError",
    "TransferStoppedError",
    "TransferTooLongError",
    "WindowTooSmallError",
]

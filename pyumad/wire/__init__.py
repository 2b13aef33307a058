"""MAD layouts and value types. Bytes in, bytes out; no I/O."""

from pyumad.wire._headers import (
    DirectedSmp,
    DirectedSmpHeader,
    MadHeader,
    ManagementClass,
    Method,
    RmppHeader,
    RmppType,
    SAHeader,
    SAStatus,
    SmpHeader,
    Status,
    VendorHeader,
)
from pyumad.wire._mad import Address, Mad
from pyumad.wire._record import Record, bits, embedded, reserved
from pyumad.wire._selectors import Selection, Selector, best, exactly, greater_than, less_than
from pyumad.wire._table import Column, Table
from pyumad.wire._units import MTU, Hex, Key, Rate
from pyumad.wire._values import GID, GUID, Code, Flags, NodeType, PhysicalState, PortState, seconds

__all__ = [
    "GID",
    "GUID",
    "MTU",
    "Address",
    "Code",
    "Column",
    "DirectedSmp",
    "DirectedSmpHeader",
    "Flags",
    "Hex",
    "Key",
    "Mad",
    "MadHeader",
    "ManagementClass",
    "Method",
    "NodeType",
    "PhysicalState",
    "PortState",
    "Rate",
    "Record",
    "RmppHeader",
    "RmppType",
    "SAHeader",
    "SAStatus",
    "Selection",
    "Selector",
    "SmpHeader",
    "Status",
    "Table",
    "VendorHeader",
    "best",
    "bits",
    "embedded",
    "exactly",
    "greater_than",
    "less_than",
    "reserved",
    "seconds",
]

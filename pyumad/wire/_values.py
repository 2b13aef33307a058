"""Identifiers, and the bases of the enumerations that fields use."""

from enum import KEEP, IntEnum, IntFlag
from ipaddress import AddressValueError, IPv6Address
from typing import Self

from pyumad.errors import OptionError

PERMISSIVE_LID = 0xFFFF
MAX_UNICAST_LID = 0xBFFF
DEFAULT_GID_PREFIX = 0xFE80 << 48
_MOST_CACHED = 1024  # combinations of one kind of flags


class GUID(int):
    """A 64-bit identifier, shown as 0x and 16 digits. Text is hexadecimal, colons allowed."""

    __slots__ = ()

    def __new__(cls, value: int | str = 0) -> Self:
        try:
            number = int(value.replace(":", ""), 16) if isinstance(value, str) else value
            if not number >> 64:
                return int.__new__(cls, number)
        except (TypeError, ValueError):
            pass
        raise OptionError("a GUID is up to 16 hexadecimal digits, such as 0x0002c90300337141")

    def __repr__(self) -> str:
        return f"0x{self:016x}"


class GID(IPv6Address):
    """A 128-bit address: a subnet prefix and a port GUID, or a multicast group."""

    __slots__ = ()

    def __init__(self, address: object = 0) -> None:
        try:
            super().__init__(address)
        except AddressValueError:
            raise OptionError("a GID is written like an IPv6 address, such as fe80::10:5") from None
        if self.scope_id:  # it would equal no GID from the wire
            raise OptionError(f"a GID names no interface: leave out %{self.scope_id}")

    @classmethod
    def from_parts(cls, prefix: int, guid: int) -> Self:
        """The GID of the port `guid` in the subnet `prefix`."""
        return cls(prefix << 64 | GUID(guid))

    @property
    def prefix(self) -> int:
        """The upper 64 bits."""
        return int(self) >> 64

    @property
    def guid(self) -> GUID:
        """The lower 64 bits."""
        return GUID(int(self) & (1 << 64) - 1)


class Code(IntEnum):
    """An enumeration that also holds codes it has no name for, as the wire may bring any."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        if not isinstance(value, int):
            return None
        member = int.__new__(cls, value)
        member._name_, member._value_ = f"UNKNOWN({value})", value
        return member

    def __str__(self) -> str:
        return self.name.lower()

    def __format__(self, spec: str) -> str:
        return format(int(self), spec) if spec[-1:] in tuple("bdxX") else format(str(self), spec)


class Flags(IntFlag, boundary=KEEP):
    """A set of bits that keeps those it has no name for."""

    @classmethod
    def _missing_(cls, value: object) -> Self:
        member: Self = super()._missing_(value)
        if len(cls._value2member_map_) > _MOST_CACHED:  # or the wire could fill memory with them
            cls._value2member_map_.pop(value, None)
        return member

    def __str__(self) -> str:
        return self.name.lower().replace("|", ",") if self.name else f"{int(self):#x}"

    __format__ = Code.__format__  # type: ignore[assignment]


class NodeType(Code):
    """What a node is. A CA is a channel adapter: a host's."""

    CA = 1
    SWITCH = 2
    ROUTER = 3


class PortState(Code):
    """A port's logical state. NO_CHANGE is for Sets."""

    NO_CHANGE = 0
    DOWN = 1
    INIT = 2
    ARMED = 3
    ACTIVE = 4


class PhysicalState(Code):
    """The state of a port's link. NO_CHANGE is for Sets."""

    NO_CHANGE = 0
    SLEEP = 1
    POLLING = 2
    DISABLED = 3
    TRAINING = 4
    LINK_UP = 5
    ERROR_RECOVERY = 6
    PHY_TEST = 7


def seconds(exponent: int) -> float:
    """The time that a lifetime or timeout field stands for: 4.096 microseconds x 2^exponent."""
    return 4.096e-6 * (1 << exponent)

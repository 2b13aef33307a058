"""Link widths and speeds, and how PortInfo codes them."""

from collections.abc import Callable
from operator import ge, gt, le, lt
from typing import Any

from pyumad.wire._values import Code, Flags


def _by_lanes(compare: Callable[[Any, Any], Any]) -> Callable[["LinkWidth", int], bool]:
    def method(self: "LinkWidth", other: int) -> Any:
        if not isinstance(other, LinkWidth):
            return compare(self._value_, other)
        return compare((self.lanes, self._value_), (other.lanes, other._value_))

    return method


class LinkWidth(Flags):
    """One width, or a set of them. Its value is PortInfo's code, but it sorts by `lanes`."""

    X1 = 1
    X2 = 16  # added to the specification last
    X4 = 2
    X8 = 4
    X12 = 8

    __lt__, __le__, __gt__, __ge__ = map(_by_lanes, (lt, le, gt, ge))

    @property
    def lanes(self) -> int:
        """The number of lanes; of the widest, for a set. 0 if no known width is set."""
        return max((lanes for code, lanes in _LANES.items() if self._value_ & code), default=0)

    @property
    def widest(self) -> "LinkWidth | None":
        """The widest member of a set."""
        return WIDTH_OF_LANES.get(self.lanes)

    def __str__(self) -> str:
        names = [f"{lanes}x" for code, lanes in _LANES.items() if self._value_ & code]
        return ",".join(names) if names and self._value_ < 32 else f"{self._value_:#x}"


_LANES = {1: 1, 16: 2, 2: 4, 4: 8, 8: 12}
WIDTH_OF_LANES = {lanes: LinkWidth(code) for code, lanes in _LANES.items()}


class LinkSpeed(Code):
    """The speed of one lane, slowest first. The numbers give the order and are not wire codes."""

    SDR = 1
    DDR = 2
    QDR = 3
    FDR10 = 4
    FDR = 5
    EDR = 6
    HDR = 7
    NDR = 8
    XDR = 9

    @property
    def lane_rate(self) -> float:
        """The signalling rate of one lane in Gb/s, before line coding."""
        return _LANE_RATES[self][0]

    def __str__(self) -> str:
        return self.name


# The signalling rate, and the round figure that PathRecords and data sheets count a lane as.
_LANE_RATES = {
    LinkSpeed.SDR: (2.5, 2.5),
    LinkSpeed.DDR: (5.0, 5),
    LinkSpeed.QDR: (10.0, 10),
    LinkSpeed.FDR10: (10.3125, 10),
    LinkSpeed.FDR: (14.0625, 14),
    LinkSpeed.EDR: (25.78125, 25),
    LinkSpeed.HDR: (53.125, 50),
    LinkSpeed.NDR: (106.25, 100),
    LinkSpeed.XDR: (212.5, 200),
}

# Each speed's bit in PortInfo's LinkSpeed*, LinkSpeedExt* and LinkSpeedExt*2 fields. FDR10 shows
# there as QDR, and sets bit 0 of the same fields in Mellanox's extended PortInfo.
SPEED_BITS = {LinkSpeed.SDR: 1, LinkSpeed.DDR: 2, LinkSpeed.QDR: 4}
EXT_SPEED_BITS = {LinkSpeed.FDR: 1, LinkSpeed.EDR: 2, LinkSpeed.HDR: 4, LinkSpeed.NDR: 8}
EXT2_SPEED_BITS = {LinkSpeed.XDR: 1}
FDR10_VENDORS = (0x0002C9, 0x00119F)  # Mellanox and Bull. To others, 0xFF90 may mean anything


def link_rate(width: LinkWidth, speed: LinkSpeed) -> float:
    """The rate of a link in Gb/s, as a PathRecord gives it: 200 for 4x HDR."""
    rate = width.lanes * _LANE_RATES[speed][1]
    return int(rate) if rate == int(rate) else rate

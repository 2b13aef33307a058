"""Which counters a PMA has, by what its ClassPortInfo says, and which bits clear them."""

from functools import cache

from pyumad.wire._common_attributes import ClassPortInfo
from pyumad.wire._pma_attributes import (
    SELECT_BITS,
    PmaCapability,
    PortCounters,
    PortCountersExtended,
    PortCountersExtendedErrors,
    PortSelection,
)

_TOTALS = ("xmit_data", "rcv_data", "xmit_packets", "rcv_packets")
_OPTIONAL = {"xmit_wait": PmaCapability.XMIT_WAIT, "qp1_dropped": PmaCapability.QP1_DROPPED}

Counted = dict[type[PortSelection], frozenset[str]]


def capabilities_of(info: ClassPortInfo) -> PmaCapability:
    return PmaCapability(info.capability_mask2 << 16 | info.capability_mask)


@cache
def counted(capabilities: PmaCapability) -> Counted:
    """The fields that count, in each attribute that has any. The rest read as zeros or noise."""
    absent = {name for name, needed in _OPTIONAL.items() if needed not in capabilities}
    basic = frozenset(SELECT_BITS[PortCounters]) - absent
    if not capabilities & (PmaCapability.EXTENDED | PmaCapability.EXTENDED_TOTALS_ONLY):
        return {PortCounters: basic}
    wide = frozenset(
        SELECT_BITS[PortCountersExtended] if PmaCapability.EXTENDED in capabilities else _TOTALS
    )
    if PmaCapability.EXTENDED_ERRORS in capabilities:
        return {PortCounters: basic, PortCountersExtendedErrors: wide | basic}
    return {PortCounters: basic, PortCountersExtended: wide}


def widest(capabilities: PmaCapability) -> Counted:
    """The attributes to read, and what to take from each, to get every counter at its widest."""
    wide = dict(counted(capabilities))
    narrow = wide.pop(PortCounters).difference(*wide.values())
    return ({PortCounters: narrow} if narrow else {}) | wide


def clearing(capabilities: PmaCapability) -> list[PortSelection]:
    """The attributes to Set so as to clear every counter."""
    records = []
    for kind, names in counted(capabilities).items():
        second, first = divmod(sum(1 << SELECT_BITS[kind][name] for name in names), 1 << 16)
        records.append(kind().replace(counter_select=first, counter_select2=second))
    return records

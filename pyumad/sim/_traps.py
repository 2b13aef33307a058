"""The notices that a node sends its SM."""

from pyumad.sim._frame import Frame
from pyumad.sim._hardware import Port
from pyumad.wire import DirectedSmp, ManagementClass, Record, bits, reserved
from pyumad.wire._common_attributes import Notice, NoticeType


class _LinkStateChanged(Record):
    lid: int = bits(16)


class _CapabilitiesChanged(Record):
    _1 = reserved(16)
    lid: int = bits(16)
    _2 = reserved(16)
    capability_mask: int = bits(32)
    _3 = reserved(16)
    capability_mask2: int = bits(16)


class _BadMKey(Record):
    _1 = reserved(16)
    lid: int = bits(16)
    dr_slid: int = bits(16)
    method: int = bits(8)
    _2 = reserved(8)
    attribute: int = bits(16)
    modifier: int = bits(32)
    m_key: int = bits(64)
    _3 = reserved(8)
    directed: bool = bits(1, default=False)
    path_truncated: bool = bits(1, default=False)
    hop_count: int = bits(6, default=0)
    return_path: bytes = bits(240, default=b"")


def link_state_changed(port: Port) -> Notice:
    return _notice(port, 128, NoticeType.URGENT, _LinkStateChanged(lid=port.lid))


def capabilities_changed(port: Port) -> Notice:
    details = _CapabilitiesChanged(
        lid=port.lid,
        capability_mask=port.settings.capability_mask,
        capability_mask2=port.settings.capability_mask2,
    )
    return _notice(port, 144, NoticeType.INFO, details)


def bad_m_key(port: Port, offender: Frame) -> Notice:
    smp = offender.mad.view(DirectedSmp)
    directed = smp.management_class is ManagementClass.DIRECTED_SMP
    details = _BadMKey(
        lid=offender.slid,
        dr_slid=smp.dr_slid if directed else 0,
        method=smp.method,
        attribute=smp.attribute,
        modifier=smp.modifier,
        m_key=smp.m_key,
    )
    if directed:
        room = len(details.return_path)
        details = details.replace(
            directed=True,
            path_truncated=smp.hop_count >= room,
            hop_count=smp.hop_count,
            return_path=smp.return_path[:room],
        )
    return _notice(port, 256, NoticeType.SECURITY, details)


def _notice(port: Port, number: int, kind: NoticeType, details: Record) -> Notice:
    return Notice.view(bytes(Notice.SIZE)).replace(
        is_generic=True,
        notice_type=kind,
        producer_type=port.node.type,
        trap_number=number,
        issuer_lid=port.lid,
        details=bytes(details),
    )

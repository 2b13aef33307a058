"""The GRH, as simulated frames and captured packets both carry it."""

from dataclasses import dataclass
from struct import Struct

from pyumad.wire._values import GID

_LAYOUT = Struct(">IHBB16s16s")
_VERSION, _NEXT_IS_BTH = 6, 0x1B
GRH_SIZE = _LAYOUT.size


@dataclass(frozen=True)
class GRH:
    """The global route header of a packet."""

    sgid: GID
    dgid: GID
    hop_limit: int = 255
    traffic_class: int = 0
    flow_label: int = 0


def pack_grh(grh: GRH, payload_length: int) -> bytes:
    flow = _VERSION << 28 | grh.traffic_class << 20 | grh.flow_label
    ends = grh.sgid.packed, grh.dgid.packed
    return _LAYOUT.pack(flow, payload_length, _NEXT_IS_BTH, grh.hop_limit, *ends)


def unpack_grh(raw: bytes | memoryview, offset: int = 0) -> GRH:
    flow, _, _, hop_limit, sgid, dgid = _LAYOUT.unpack_from(raw, offset)
    return GRH(GID(sgid), GID(dgid), hop_limit, flow >> 20 & 0xFF, flow & 0xFFFFF)

"""RMPP packets built and read with `struct` alone, so that tests do not lean on our layouts."""

import struct
from typing import NamedTuple

from pyumad.wire import Address, Mad

DATA, ACK, STOP, ABORT = 1, 2, 3, 4
ACTIVE, FIRST, LAST = 1, 2, 4
SA, VENDOR = 0x03, 0x30
DATA_OFFSETS = {SA: 56, 0x06: 64, 0x10: 64, 0x12: 64, VENDOR: 40, 0x4F: 40}
GET, SEND, GET_TABLE, GET_MULTI, RESPONSE = 0x01, 0x03, 0x12, 0x14, 0x80
OUI = 0x001405
TID = 0x1234


class Seen(NamedTuple):
    type: int
    flags: int
    status: int
    segment: int
    length: int


def seen(mad):
    kind, flags, status, segment, length = struct.unpack_from(">xBBBII", mad, 24)
    return Seen(kind, flags & 7, status, segment, length)


def headers(method, rmpp=bytes(12), *, cls=SA, tid=TID):
    common = struct.pack(">BBBBxxxxQHxxxxxx", 1, cls, 2 if cls == SA else 1, method, tid, 0x35)
    class_header = OUI.to_bytes(4) if VENDOR <= cls <= 0x4F else b""
    return (common + rmpp + class_header).ljust(DATA_OFFSETS.get(cls, 36), b"\0")


def packet(
    kind, segment=0, length=0, *, flags=0, status=0, version=1, resp_time=0x1F,
    method=GET_TABLE | RESPONSE, data=b"", lid=1, **where,
):  # fmt: skip
    """One MAD as it comes from the wire. By default it is part of the answer to a GetTable."""
    rmpp = struct.pack(
        ">BBBBII", version, kind, resp_time << 3 | flags | ACTIVE, status, segment, length
    )
    return Mad(headers(method, rmpp, **where) + data, address=Address(lid))


def message(data, *, method=SEND, active=True, timeout_ms=0, agent=0, lid=1, **where):
    """A whole message, as the engine hands it to a transport."""
    content = headers(method, bytes([1, DATA, ACTIVE] if active else 3) + bytes(9), **where) + data
    mad = Mad(content, size=len(content) if active else max(len(content), 256))
    mad.address, mad._agent, mad._timeout_ms = Address(lid), agent, timeout_ms
    mad._token = where.get("tid", TID) & 0xFFFFFFFF
    return mad


def data_of(mad):
    content = bytes(mad)
    return content[DATA_OFFSETS[content[1]] :]


def reports(mads):
    return [(mad._outcome, mad._code) for mad in mads]

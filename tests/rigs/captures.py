"""Capture files built and read with `struct` alone, and tshark's view of one."""

import shutil
import struct
import subprocess
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.rigs.rmpp import ACK, DATA, GET_TABLE, headers, packet


def frame(mad, slid=3, dlid=1, *, qp=1, opcode=0x64):
    """LRH, BTH, DETH, the MAD and two CRCs."""
    body = struct.pack(">BxHIIII", opcode, 0xFFFF, qp, 7, 0x80010000, qp) + bytes(mad) + b"ICRC"
    return struct.pack(">BBHHH", 0, 2, dlid, (8 + len(body)) // 4, slid) + body + b"VC"


def ibdump(frames, *, order="<", magic=0xA1B2C3D4, link=197, gap=100):
    """What ibdump writes on a host of that byte order, a packet every `gap` microseconds."""
    pieces = [struct.pack(f"{order}IHHiIII", magic, 2, 4, 0, 0, 0xFFFF, link)]
    for index, content in enumerate(frames):
        seconds, micro = divmod(1_118_000_000_000_000 + index * gap, 1_000_000)
        if link == 197:
            erf = struct.pack(f"{order}Q", (seconds << 32) + micro * 4295)
            content = (
                erf + struct.pack(">BBHHH", 21, 4, len(content) + 16, 0, len(content)) + content
            )
        ticks = micro * 1000 if magic == 0xA1B23C4D else micro
        pieces += struct.pack(f"{order}IIII", seconds, ticks, len(content), len(content)), content
    return b"".join(pieces)


def kernel_frames():
    lines = (Path(__file__).parents[1] / "data/kernel-rmpp.txt").read_text().splitlines()[1:]
    ends = {"c2s": (3, 1), "s2c": (1, 3)}
    return [frame(bytes.fromhex(mad), *ends[side]) for side, mad in map(str.split, lines)]


KERNEL = kernel_frames()
QUERY = frame(headers(GET_TABLE).ljust(256, b"\0"))


def data(number, length=0, flags=0, *, stride=8, attribute=0x20, **options):
    mad = bytearray(packet(DATA, number, length, flags=flags, **options))
    struct.pack_into(">H", mad, 16, attribute)
    struct.pack_into(">H", mad, 44, stride // 8)
    return frame(mad, 1, 3)


def ack(number, window, kind=ACK, **options):
    return frame(packet(kind, number, window, method=GET_TABLE, **options))


def pcapng(order, frames):
    def block(kind, body):
        body += bytes(-len(body) % 4)
        size = struct.pack(f"{order}I", len(body) + 12)
        return struct.pack(f"{order}I", kind) + size + body + size

    blocks = [
        block(0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1)),
        block(1, struct.pack(f"{order}HxxIHHB3xHHq", 247, 0, 9, 1, 9, 14, 8, 1_118_000_000)),
        block(0xBAD, b"custom"),
    ]
    for index, raw in enumerate(frames):
        opening = struct.pack(f"{order}IIIII", 0, 0, index * 100_000, len(raw), len(raw))
        blocks.append(block(6, opening + raw))
    return b"".join(blocks)


def wireshark_tool(name, *arguments):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    command = [name, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, timeout=100).stdout


def tshark(path):
    """For each packet, the text of every occurrence of each InfiniBand field."""
    packets = []
    for element in ElementTree.fromstring(wireshark_tool("tshark", "-nr", path, "-T", "pdml")):
        fields = defaultdict(list)
        for field in element.iter():
            fields[field.get("name", "").removeprefix("infiniband.")].append(field.get("show"))
        packets.append(dict(fields))
    return packets

"""Capture files built and read with `struct` alone, and tshark's view of one."""

import shutil
import struct
import subprocess
from collections import defaultdict
from xml.etree import ElementTree

import pytest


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


def wireshark_tool(name, *arguments):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    command = [name, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, timeout=100).stdout


def tshark(path):
    """For each packet, the text of every occurrence of each InfiniBand field."""
    packets = []
    for packet in ElementTree.fromstring(wireshark_tool("tshark", "-nr", path, "-T", "pdml")):
        fields = defaultdict(list)
        for field in packet.iter():
            fields[field.get("name", "").removeprefix("infiniband.")].append(field.get("show"))
        packets.append(dict(fields))
    return packets

"""A capture that the first release wrote: an SA table over RMPP, then a Get with a GRH."""

from pathlib import Path

import pytest

from tests.rigs.captures import pcapng
from tests.rigs.cli import pyumad

SAMPLE = Path(__file__).parent / "data/capture-1.pcap"

LADDERS = """\
#1 sa NodeRecord, TID 0x0000000700000001
                     LID 1                                         LID 11
        1   0.000000 |-- GetTable NodeRecord -------------------------->|
        2   0.000000 |<-- GetTableResp DATA 1 First, length 0x5cc ------|
        3   0.000000 |-- ACK 1, window 65 ----------------------------->|
      4-8   0.000000 |<-- DATA 2-6 -------------------------------------|
        9   0.000000 |<-- DATA 7 Last, length 0xa4 ---------------------|
                         1344 bytes; 12 NodeRecords
       10   0.000000 |-- ACK 7, window 65 ----------------------------->|

#2 pma ClassPortInfo, TID 0x0000000600000002
                     LID 1 fe80::10:1                    LID 2 fe80::10:3
       11   0.250000 |-- Get ClassPortInfo ---------------------------->|
       12   0.250000 |<-- GetResp ClassPortInfo ------------------------|

MADs: 12, other packets: 0, violations: 0
"""
NODES = "login gpu1 gpu2 gpu3 gpu4 storage1 storage2 archive spine1 spine2 leaf1 leaf2"


def test_format_1_is_drawn_whole():
    assert pyumad("decode", SAMPLE, "--check") == (0, LADDERS, "")


def test_format_1_gives_its_table():
    last = pyumad("decode", SAMPLE, "--json").json[8]
    rows = last.pop("records")
    assert [(row["lid"], row["description"]) for row in rows] == list(enumerate(NODES.split(), 1))
    assert last == {
        "packet": 9, "time": 1798213398.622162, "transaction": 1, "class": "sa",
        "method": "GetTableResp", "attribute": "NodeRecord", "attribute_id": 0x11, "modifier": 0,
        "tid": "0x0000000700000001", "status": 0, "slid": 11, "dlid": 1, "source_qpn": 1,
        "destination_qpn": 1, "sl": 0, "pkey": 0xFFFF, "qkey": 0x80010000, "grh": None,
        "header": {
            "base_version": 1, "class_version": 2, "class_specific": 0, "sm_key": None,
            "attribute_offset": 14, "component_mask": "0x0000000000000000",
        },
        "rmpp_header": {
            "rmpp_version": 1, "rmpp_type": "data", "first": False, "last": True,
            "response_time": 0, "rmpp_status": 0, "segment": 7, "payload_length": 164,
            "window_last": None,
        },
        "rebuilt": False, "notes": [], "violations": [], "length": 1344, "fields": None,
        "data": None,
    }  # fmt: skip


def test_format_1_gives_its_grh():
    request = pyumad("decode", SAMPLE, "--json").json[10]
    assert (request["time"], request["sl"]) == (1798213398.872162, 5)
    assert request["grh"] == {
        "sgid": "fe80::10:1",
        "dgid": "fe80::10:3",
        "hop_limit": 9,
        "traffic_class": 7,
        "flow_label": 0xABCDE,
    }


@pytest.mark.parametrize(
    ("content", "major_at"), [(SAMPLE.read_bytes(), 4), (pcapng("<", []), 12)], ids=["pcap", "ng"]
)
def test_a_newer_format_is_refused(tmp_path, content, major_at):
    path = tmp_path / "newer"
    path.write_bytes(content[:major_at] + b"\3" + content[major_at + 1 :])
    result = pyumad("decode", path, "--json")
    assert (result.status, result.out, "version 3 is newer" in result.err) == (1, "", True)

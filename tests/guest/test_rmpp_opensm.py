"""Each RMPP mode against real OpenSM."""

import re

import pytest

from pyumad.wire import PathRecord, SAHeader
from tests.rigs.guest.fabric import AttachedFabric
from tests.rigs.guest.system import load
from tests.rigs.rmpp import GET_MULTI, SA

MODES = ["kernel", "kmod", "user"]


@pytest.fixture(scope="module")
def managed():
    """A fabric under real OpenSM, and saquery's view of it: {port GUID: LID}."""
    load("pyumad_rmpp")
    with AttachedFabric(sm=False) as fabric:
        fabric.opensm("gpu1")
        nodes = re.findall(
            r"\slid\.+(\d+).*?port_guid\.+(\w+)", fabric.tool("login", "saquery", "NR"), re.DOTALL
        )
        yield fabric, {int(guid, 16): int(lid) for lid, guid in nodes}


@pytest.mark.parametrize("mode", MODES)
def test_opensms_table_is_what_saquery_shows(managed, mode):
    fabric, lids = managed
    with fabric.open("login", rmpp=mode) as port:
        assert {node.port_guid: node.lid for node in port.sa.nodes()} == lids
    assert len(lids) > 10


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("count", [3, 11], ids=["one-segment", "two-segments"])
def test_get_multi_against_opensm(managed, mode, count):
    fabric, lids = managed
    with fabric.open("login", rmpp=mode) as port, port.register(SA, version=2) as agent:
        local = port.local
        guids = [guid for guid in lids if guid != local.port_guid][:count]
        gids = b"".join(
            local.gid.packed[:8] + guid.to_bytes(8) for guid in [local.port_guid, *guids]
        )
        # A MultiPathRecord with NumbPath, SGIDCount and DGIDCount, masked as in ib_types.h.
        record = bytes(5) + b"\x7f" + bytes(9) + bytes([1, len(guids)]) + bytes(7)
        request = agent.prepare(local.sm_lid, GET_MULTI, 0x3A, record + gids, rmpp=True)
        request.put(SAHeader, component_mask=1 << 6 | 1 << 19 | 1 << 20)
        (answer,) = agent.request_many([request])
    paths = [PathRecord.view(answer.payload[at:]) for at in range(0, len(answer.payload), 64)]
    assert len(guids) == count
    # OpenSM keeps the first 11 GIDs, and one is the source.
    assert {path.dlid for path in paths} == {lids[guid] for guid in guids[:10]}

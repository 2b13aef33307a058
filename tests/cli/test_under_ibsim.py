"""Our device code against real OpenSM, with saquery and smpquery as the judges."""

import json
from pathlib import Path

import pytest

from tests.rigs import ibsim

NETWORK = Path(__file__).parents[1] / "data/opensm/cases.net"
MTU_CODES = {256: 1, 512: 2, 1024: 3, 2048: 4, 4096: 5}
RATE_CODES = {10: 3, 40: 7}


@pytest.fixture(scope="module")
def rig():
    if reason := ibsim.missing():
        pytest.skip(reason)
    with ibsim.Ibsim(NETWORK) as rig:
        yield rig


def ours(rig, *arguments):
    return json.loads(rig.pyumad(*arguments, "--json", host="H1").stdout)


def theirs(rig, *command):
    return ibsim.fields(rig.run(*command, host="H1").stdout)


def lid_by_route(rig, route):
    return int(theirs(rig, "smpquery", "-D", "portinfo", route)["Lid"])


@pytest.mark.parametrize("route", ["0", "0,1", "0,1,3", "0,1,9,4,8"])
def test_sa_path_equals_saquery(rig, route):
    lid = lid_by_route(rig, route)
    path = ours(rig, "sa", "path", lid)
    hop_flow_raw = path["raw_traffic"] << 31 | path["flow_label"] << 8 | path["hop_limit"]
    assert theirs(rig, "saquery", "--src-to-dst", f"{lid_by_route(rig, '0')}:{lid}") == {
        "service_id": path["service_id"],
        "dgid": path["dgid"],
        "sgid": path["sgid"],
        "dlid": str(path["dlid"]),
        "slid": str(path["slid"]),
        "hop_flow_raw": f"0x{hop_flow_raw:X}",
        "tclass": f"0x{path['traffic_class']:X}",
        "num_path_revers": f"0x{path['reversible'] << 7 | path['path_count']:X}",
        "pkey": f"0x{path['pkey']:X}",
        "qos_class": f"0x{path['qos_class']:X}",
        "sl": f"0x{path['sl']:X}",
        "mtu": f"0x{0x80 | MTU_CODES[path['mtu']]:X}",
        "rate": f"0x{0x80 | RATE_CODES[path['rate']]:X}",
        "pkt_life": f"0x{0x80 | path['packet_lifetime']:X}",
        "preference": f"0x{path['preference']:X}",
        "resv2": "0x000000000000",
    }


@pytest.mark.parametrize("route", ["0,1,3", "0,1,9", "0,1,9,4,13"])
@pytest.mark.parametrize("directed", [False, True])
def test_smp_nodeinfo_equals_smpquery(rig, route, directed):
    target = route if directed else lid_by_route(rig, route)
    info = ours(rig, "smp", "nodeinfo", *["--route"] * directed, target)
    types = {"ca": "Channel Adapter", "switch": "Switch", "router": "Router"}
    assert theirs(rig, "smpquery", *["-D"] * directed, "nodeinfo", target) == {
        "BaseVers": str(info["base_version"]),
        "ClassVers": str(info["class_version"]),
        "NodeType": types[info["node_type"]],
        "NumPorts": str(info["port_count"]),
        "SystemGuid": info["system_image_guid"],
        "Guid": info["node_guid"],
        "PortGuid": info["port_guid"],
        "PartCap": str(info["partition_capacity"]),
        "DevId": f"{info['device_id']:#06x}",
        "Revision": f"{info['revision']:#010x}",
        "LocalPort": str(info["local_port"]),
        "VendorId": f"{info['vendor_id']:#08x}",
    }


def test_ports_equals_ibstat(rig):
    (port,) = ours(rig, "ports")
    text = rig.run("ibstat", host="H1").stdout
    for line in (f"Base lid: {port['lid']}\n", f"SM lid: {port['sm_lid']}\n", port["port_guid"]):
        assert line in text


def test_a_node_is_found_by_description_and_a_path_by_gid(rig):
    path = ours(rig, "sa", "path", "H31")
    assert (path["dlid"], path["rate"]) == (lid_by_route(rig, "0,1,9,4,8"), 10)
    assert ours(rig, "sa", "path", path["dgid"]) == path


def test_a_table_within_224_bytes_is_whole_and_may_be_empty(rig):
    leaf = lid_by_route(rig, "0,1")
    links = ours(rig, "sa", "links", "--where", f"from_lid={leaf}")
    assert sorted(link["from_port"] for link in links) == list(range(1, 13))
    assert ours(rig, "sa", "services") == []


@pytest.mark.parametrize("query", [["nodes"], ["paths"], ["switches"]])
def test_a_longer_table_is_an_error_that_says_why(rig, query):
    result = rig.pyumad("sa", *query, "--json", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "224 bytes" in result.stderr


def test_a_field_that_opensm_ignores_still_filters(rig):
    switch = ["sa", "switches", "--where", f"lid={lid_by_route(rig, '0,1')}"]
    (record,) = ours(rig, *switch)
    assert ours(rig, *switch, "--where", f"packet_lifetime={record['packet_lifetime']}") == [record]
    assert ours(rig, *switch, "--where", f"packet_lifetime={record['packet_lifetime'] ^ 1}") == []


def test_threads_and_asyncio_get_the_same_batch_through_the_device(rig):
    source = """
import asyncio, pyumad
from concurrent.futures import ThreadPoolExecutor
from pyumad.wire import NodeInfo
lids = [*range(1, 42), 999]
guid = lambda end: getattr(end, "node_guid", type(end).__name__)
with pyumad.open() as port, ThreadPoolExecutor(4) as pool:
    for ends in pool.map(lambda _: port.smp.get_many(NodeInfo, lids * 20), range(4)):
        print(*map(guid, ends[-42:]))
async def main():
    async with pyumad.aio.open() as port:
        asked = (port.smp.get(NodeInfo, lid) for lid in lids)
        print(*map(guid, await asyncio.gather(*asked, return_exceptions=True)))
asyncio.run(main())
"""
    lines = rig.python(source).stdout.splitlines()
    assert len(lines) == 5
    assert len(set(lines)) == 1
    assert len(set(lines[0].split())) == 42
    assert lines[0].endswith("NoAnswerError")


def test_with_no_sm_the_sa_says_so_and_directed_routes_work():
    if reason := ibsim.missing():
        pytest.skip(reason)
    with ibsim.Ibsim(NETWORK, opensm=False) as rig:
        assert "no subnet manager" in rig.pyumad("sa", "nodes", check=False).stderr
        assert ours(rig, "smp", "nodedesc", "--route", "0,1") == {"description": "L0"}


def test_an_agent_may_close_with_answers_on_their_way_after_a_timeout(rig):
    """ibsim's preload library crashes unless they are awaited first."""
    source = """
import asyncio, pyumad
from pyumad.wire import NodeInfo
async def main():
    async with pyumad.aio.open(window=100) as port:
        await port.smp.get_many(NodeInfo, [999])
        for _ in range(20):
            async with port.register(0x04) as agent:
                task = asyncio.create_task(agent.request_many([agent.prepare(9, 1, 0x12)] * 100))
                await asyncio.sleep(0)
                task.cancel()
            await asyncio.sleep(0.005)
        print(type(await port.smp.get(NodeInfo, 9)).__name__)
asyncio.run(main())
"""
    assert rig.python(source).stdout == "NodeInfo\n"


def test_a_switch_ports_speed_is_the_one_that_smpquery_gives(rig):
    leaf = lid_by_route(rig, "0,1")
    assert theirs(rig, "smpquery", "portinfo", leaf, 2)["LinkSpeedActive"] == "10.0 Gbps"
    assert rig.pyumad("smp", "portinfo", leaf, 2).stdout.split()[-2:] == ["speed", "QDR"]
    where = ["--where", f"lid={leaf}", "--where", "port=2"]
    assert "QDR" in rig.pyumad("sa", "ports", *where).stdout.split()

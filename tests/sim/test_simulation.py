from collections import Counter

import pytest

import pyumad
from pyumad import DirectedRoute, fabric
from pyumad.errors import (
    DeviceRemovedError,
    MethodOwnedError,
    NoPortError,
    OptionError,
    UnknownNodeError,
)
from pyumad.fabric import Fabric, TopologyError, TopologyFileError
from pyumad.sim import Simulation
from pyumad.wire import LinkSpeed, MlnxExtPortInfo, NodeInfo, NodeType, PortInfo
from tests.sim.raw_port import GET, NODE_DESCRIPTION, RawPort, directed, name, pair, smp

WHO = smp(GET, NODE_DESCRIPTION)
HOSTS = ["login", "gpu1", "gpu2", "gpu3", "gpu4", "storage1", "storage2", "archive"]
SWITCHES = ["spine1", "spine2", "leaf1", "leaf2"]


@pytest.fixture
def demo():
    return Simulation("demo")


def answering(simulation):
    port = RawPort(simulation)
    return [name(answer) for lid in range(1, 13) if (answer := port.ask(WHO, lid))]


def listed(simulation):
    with pyumad.open(sim=simulation) as port:
        return {node.description for node in port.sa.nodes()}


def bad_link(simulation):
    with pyumad.open(sim=simulation) as port:
        (link,) = (link for link in port.discover().links if link.degraded)
    return link


def lids(simulation):
    return [simulation._end_port(node).lid for node in "abs"]


def assert_kept(path):
    """Every node answers at its LID with its GUIDs and name, and every link has its speed."""
    stated, simulation = fabric.load(path), Simulation(path)
    with pyumad.open(sim=simulation) as port:
        records = {node.port_guid: node for node in port.sa.nodes()}
        ends = [end for end in stated.end_ports if end.link or end.node.is_switch]
        claims = Counter(end.lid for end in ends)
        for end in ends:
            record = records[end.port_guid]
            assert record.node_guid == end.node.guid
            assert record.description == (end.node.description or "")
            assert record.lid == end.lid or not end.lid or claims[end.lid] > 1
        answers = port.smp.get_many(NodeInfo, [record.lid for record in records.values()])
        assert [answer.port_guid for answer in answers] == list(records)

        links = [link for link in stated.links if link.speed][:: len(stated.links) // 500 + 1]
        for link in links:
            lid, number = records[link.a.end_port.port_guid].lid, link.a.number
            info = port.smp.get(PortInfo, lid, modifier=number)
            mlnx = port.smp.get(MlnxExtPortInfo, lid, modifier=number)
            speed = info.active_speed(port0=port.smp.get(PortInfo, lid), mlnx=mlnx)
            assert (info.link_width_active, speed) == (link.width, link.speed)
    return Counter(
        str(kind) for kind in {r.node_guid: r.node_type for r in records.values()}.values()
    )


# What it is built from


def test_real_dumps_keep_their_guids_names_lids_and_speeds(shared):
    counts = {path.name: assert_kept(path) for path in (shared / "data" / "topologies").iterdir()}
    assert counts["selene-compute.topo"] == {"switch": 666, "ca": 4341}
    assert len(counts) == 5


def test_a_generated_dump_keeps_its_guids_names_lids_and_speeds(tmp_path):
    tree = fabric.fat_tree(700)
    for index, end in enumerate(tree.end_ports):
        end.lid = 40_000 - 7 * index
    for index, link in enumerate(tree.links):
        link.speed = list(LinkSpeed)[index % len(LinkSpeed)]
    (path := tmp_path / "tree.topo").write_text(fabric.dumps(tree, format="ibnetdiscover"))
    assert assert_kept(path) == {"switch": len(tree.switches), "ca": 700}


def test_the_demo_has_one_degraded_link_and_one_slow_host(demo):
    assert answering(demo) == HOSTS + SWITCHES
    with pyumad.open(sim=demo) as port:
        found = port.discover()
    slow = {
        (*sorted([link.a.node.name, link.b.node.name]), link.rate, link.degraded)
        for link in found.links
        if link.rate != 200
    }
    assert slow == {("leaf2", "spine2", 100, True), ("archive", "leaf2", 40, False)}


def test_only_the_demos_bad_cable_has_errors(demo):
    with pyumad.open(sim=demo) as port:
        (reading,) = port.counters().troubled()
    assert (reading.port.node.name, reading.port.number) == ("leaf2", 6)
    assert reading.errors == {"symbol_errors": 1873, "link_error_recoveries": 3}


@pytest.mark.parametrize("spec", ["fat-tree:40", "Fat-Tree:40", " fat_tree: 40 "])
def test_a_preset_may_be_typed_loosely(spec):
    assert sum(name.startswith("host") for name in listed(Simulation(spec))) == 40


@pytest.mark.parametrize(
    ("spec", "error", "message"),
    [
        ("dmeo", OptionError, "give demo, fat-tree:HOSTS"),
        ("demo:3", OptionError, "give demo"),
        ("", OptionError, "give demo"),
        ("fat-tree", OptionError, "as in fat-tree:648"),
        ("fat-tree:many", OptionError, "as in fat-tree:648"),
        ("fat-tree:0", OptionError, "1 to 40,000 hosts"),
        ("no/such.topo", TopologyFileError, "no/such.topo"),
        (Fabric(), TopologyError, "no ports"),
        (648, OptionError, "cannot simulate 648: give demo"),
    ],
)
def test_a_bad_spec_says_what_is_wrong(spec, error, message):
    with pytest.raises(error, match=message):
        Simulation(spec)


def test_a_dump_that_was_cut_off_is_not_simulated(tmp_path):
    text = fabric.dumps(fabric.fat_tree(40), format="ibnetdiscover")
    (path := tmp_path / "cut.topo").write_text(text[: text.rindex("\n\n", 0, len(text) // 2)])
    with pytest.raises(TopologyFileError, match=r"cut\.topo"):
        Simulation(path)


@pytest.mark.parametrize(
    ("stated", "lmc", "expected"),
    [
        ((7, 0xBFFF, 9), 0, [7, 0xBFFF, 9]),
        ((None, 1, None), 0, [2, 1, 3]),
        ((5, 5, 0xC000), 0, [5, 1, 2]),
        ((4, 9, 6), 2, [4, 1, 2]),
    ],
    ids=["valid", "missing", "repeated or multicast", "unaligned or overlapping"],
)
def test_valid_lids_are_kept_and_the_rest_assigned(stated, lmc, expected):
    assert lids(Simulation(pair(lids=stated, lmc=lmc))) == expected


def test_the_topology_it_was_given_is_left_alone():
    given = pair(lids=(None, None, None))
    Simulation(given).cut("b")
    assert [end.lid for end in given.end_ports] == [None] * 3
    assert given.port("b").link


def test_two_hosts_back_to_back_are_a_subnet():
    two = Fabric()
    two.connect(*(two.add_node(n, NodeType.CA, f"h{n}", 2).port(2) for n in (1, 2)))
    assert listed(Simulation(two)) == {"h1", "h2"}


# Choosing a port


@pytest.mark.parametrize("host", [3, "3", "0x3", 0x100004, "0x100005", "fe80::10:5", "GPU2"])
def test_a_host_is_named_by_lid_guid_gid_or_description(demo, host):
    assert demo._connect(host).describe().description == "gpu2"


def test_the_default_host_is_where_the_dump_was_taken():
    seen_from_b = pair()
    seen_from_b.origin = seen_from_b.port("b")
    assert Simulation(seen_from_b)._connect().describe().description == "b"
    assert Simulation(pair())._connect().describe().description == "a"


def test_a_switch_can_be_the_host(demo):
    port = RawPort(demo, "leaf2")
    assert [name(port.ask(directed(path))) for path in ([], [4])] == ["leaf2", "archive"]
    assert name(port.ask(WHO, 1)) == "login"


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda demo: demo._connect("gpu9"), UnknownNodeError, "gpu9"),
        (lambda demo: demo._connect(99), UnknownNodeError, "99"),
        (lambda demo: demo._connect("gpu1", 2), NoPortError, "no port 2"),
        (lambda demo: demo._connect("leaf1", 2), NoPortError, "only its port 0"),
        (lambda demo: demo.cut("leaf1"), OptionError, "which of its ports"),
        (lambda demo: demo.cut("leaf1", 8), OptionError, "no cable"),
        (lambda demo: demo.cut("leaf1", 9), UnknownNodeError, "1 to 8"),
        (lambda demo: demo.cut("leaf1", "5"), OptionError, "by its number"),
        (lambda demo: demo.cut(("leaf1", 5)), OptionError, "description"),
        (lambda demo: demo.kill(None), OptionError, "description"),
        (lambda demo: demo.cut(bad_link(demo), 7), OptionError, "a port already"),
        (lambda demo: demo.start_sm("gpu9"), UnknownNodeError, "gpu9"),
    ],
)
def test_a_wrong_name_or_port_says_so(demo, call, error, message):
    with pytest.raises(error, match=message):
        call(demo)
    assert len(listed(demo)) == 12


# Faults, and the SM


@pytest.mark.parametrize(("leaf", "number"), [("leaf1", 5), ("leaf1", 6), ("leaf2", 5)])
def test_the_sm_routes_around_a_cut_uplink(demo, leaf, number):
    demo.cut(leaf, number)
    assert answering(demo) == HOSTS + SWITCHES


def test_with_no_sm_a_cut_link_stays_in_the_routes(demo):
    demo.stop_sm()
    demo.cut("leaf1", 5)
    assert "spine1" not in answering(demo)
    demo.start_sm()
    assert answering(demo) == HOSTS + SWITCHES


def test_a_host_that_comes_back_gets_its_old_lid(demo):
    demo.cut("gpu1")
    assert "gpu1" not in listed(demo)
    demo.restore("leaf1", 2)
    assert answering(demo) == HOSTS + SWITCHES


def test_a_slow_link_is_still_slow_after_it_is_restored(demo):
    demo.cut("spine2", 2)
    demo.restore("spine2", 2)
    with pyumad.open(sim=demo) as port:
        assert port.smp.get(PortInfo, DirectedRoute([1, 6]), modifier=2).link_speed_ext_active == 2


@pytest.mark.parametrize("choose", [lambda link: link, lambda link: link.a, lambda link: link.b])
def test_a_discovered_link_or_either_end_names_its_cable(demo, choose):
    link = bad_link(demo)
    with pyumad.open(sim=demo) as port:
        before = set(port.discover().links)
        demo.cut(choose(link))
        assert before - set(port.discover().links) == {link}
        demo.restore(choose(link))
        assert set(port.discover().links) == before


def test_a_discovered_node_or_port_can_be_broken(demo):
    with pyumad.open(sim=demo) as port:
        found = port.discover()
        demo.set_counters(found.node("spine1").port(2), rcv_errors=7)
        demo.set_counters(found.node("leaf1"), 3, rcv_errors=8)
        troubled = port.counters(found).troubled()
    errors = {(r.port.node.name, r.port.number): r.rcv_errors for r in troubled}
    assert errors == {("spine1", 2): 7, ("leaf1", 3): 8, ("leaf2", 6): 0}
    demo.kill(found.node("gpu1"))
    demo.unplug(found.port("gpu2"))
    assert listed(demo) == {*HOSTS, *SWITCHES} - {"gpu1", "gpu2"}


def test_a_dead_node_keeps_its_links_but_neither_answers_nor_forwards(demo):
    demo.kill("spine1")
    with pyumad.open(sim=demo) as port:
        assert str(port.smp.get(PortInfo, DirectedRoute([1]), modifier=5).state) == "active"
    assert RawPort(demo).ask(directed([1, 5, 2])) is None
    assert set(answering(demo)) == listed(demo) == {*HOSTS, *SWITCHES} - {"spine1"}
    demo.revive("spine1")
    assert answering(demo) == HOSTS + SWITCHES


def test_an_unplugged_host_has_to_be_opened_again(demo):
    with pyumad.open(sim=demo, sim_host="gpu1") as port:
        demo.unplug("gpu1")
        assert "gpu1" not in listed(demo)
        with pytest.raises(NoPortError, match="unplugged"):
            demo._connect("gpu1")
        demo.plug("gpu1")
        with pytest.raises(DeviceRemovedError):
            port.sa.nodes()
    with pyumad.open(sim=demo, sim_host="gpu1") as port:
        assert (port.local.lid, len(port.sa.nodes())) == (2, 12)


def test_another_sm_takes_over_and_keeps_the_lids(demo):
    demo.start_sm("storage1")
    assert demo._connect().describe().sm_lid == 6
    assert answering(demo) == HOSTS + SWITCHES
    with pyumad.open(sim=demo) as port:
        masks = [info.capability_mask for info in port.smp.get_many(PortInfo, [11, 6])]
    assert [mask & 2 for mask in masks] == [0, 2]


def test_an_sm_cannot_start_where_its_methods_are_taken(demo):
    RawPort(demo, "gpu1").listen(0x03, GET)
    with pytest.raises(MethodOwnedError):
        demo.start_sm("gpu1")
    RawPort(demo, "gpu1").listen(0x01, GET)


def test_a_fabric_from_power_on_gets_the_files_lids_once_an_sm_starts():
    simulation = Simulation(pair(lids=(7, 8, 9)), sm=False)
    assert lids(simulation) == [0, 0, 0]
    simulation.start_sm()
    assert lids(simulation) == [7, 8, 9]


def test_a_new_sm_keeps_the_lids_that_another_one_gave():
    simulation = Simulation(pair(lids=(7, 8, 9)), sm=False)
    with pyumad.open(sim=simulation) as port:
        info = port.smp.get(PortInfo, DirectedRoute([1, 2]))
        port.smp.set(
            info.replace(lid=40, sm_lid=1, state=0, physical_state=0), DirectedRoute([1, 2])
        )
    simulation.start_sm()
    assert lids(simulation) == [7, 40, 9]


def test_many_faults_at_once_cost_one_sweep(demo):
    for host in HOSTS[1:]:
        demo.kill(host)
    assert listed(demo) == {"login", *SWITCHES}
    assert demo._managers.running[0].subnet.sweeps == 2

"""GetMulti and GetTraceTable."""

from itertools import product

import pytest

import pyumad
from pyumad.errors import NoAnswerError, OptionError, UnsupportedError
from pyumad.sa import InvalidGIDError, InvalidRequestError, _multipath
from pyumad.wire import Method, PKeyTableRecord


def gids(port):
    return [pyumad.GID.from_parts(0xFE80 << 48, n.port_guid) for n in port.sa.nodes(node_type="ca")]


@pytest.mark.parametrize(("sources", "destinations"), [(1, 10), (1, 11), (12, 1), (6, 6), (23, 17)])
def test_no_path_is_lost_past_eleven_gids(sources, destinations):
    with pyumad.open(sim="fat-tree:40") as port:
        ends = gids(port)[:sources], gids(port)[-destinations:]
        paths = port.sa.multipath(*ends)
    assert sorted((path.sgid, path.dgid) for path in paths) == sorted(product(*ends))


def test_the_simulated_sa_cuts_at_eleven_gids_as_opensm_does(monkeypatch):
    with pyumad.open(sim="fat-tree:40") as port:
        ends = gids(port)
        monkeypatch.setattr(_multipath, "MAX_GIDS", 99)
        assert len(port.sa.multipath(ends[:1], ends[1:21])) == 10


def test_no_path_is_lost_past_127_with_an_lmc(port):
    topology = port.discover()
    for number, node in enumerate(topology.cas, 1):
        node.ports[1].lid, node.ports[1].lmc = 16 * number, 4
    with pyumad.open(sim=topology) as port:
        paths = port.sa.multipath(["fe80::10:1"], ["fe80::10:3", "fe80::10:5"], service_id=1 << 60)
    assert len({(path.slid, path.dlid) for path in paths}) == len(paths) == 2 * 16 * 16


def test_qualities_and_a_count_apply_to_the_whole(port):
    ends = gids(port)
    assert len(port.sa.multipath(ends, ends, path_count=40)) == 40
    fast = port.sa.multipath(ends[0], ends, mtu=pyumad.greater_than(2048))
    assert {path.dlid for path in fast} == set(range(1, 8))


def test_two_by_two_gives_a_failover_pair(port):
    paths = port.sa.multipath(
        ["fe80::10:1", "fe80::10:9"], ["fe80::10:f", "fe80::10:3"], path_count=2
    )
    assert [(path.slid, path.dlid) for path in paths] == [(1, 2), (5, 8)]


def test_bad_ends_are_refused(port):
    with pytest.raises(InvalidGIDError, match="get_multi of MultiPathRecord"):
        port.sa.multipath(["fe80::10:1"], ["fe80::99"])
    for ends in ([], ["fe80::10:1"]), (["x"], ["fe80::10:1"]):
        with pytest.raises(OptionError):
            port.sa.multipath(*ends)


def test_a_trace_follows_the_cables(port):
    hops = port.sa.trace_table(port.sa.path(dlid=2))
    assert [(str(h.node_type), h.node_id, h.entry_port, h.exit_port) for h in hops] == [
        ("ca", 0x100000, 0, 1),
        ("switch", 0x200002, 1, 2),
        ("ca", 0x100002, 1, 0),
    ]
    assert [len(port.sa.trace_table(port.sa.path(dlid=lid))) for lid in (1, 11, 8)] == [1, 2, 5]


def test_an_sa_that_ignores_a_trace_is_told_from_one_that_is_down(sim, port):
    path = port.sa.path(dlid=2)
    sim.faults.drop(lambda frame: frame.mad.header.method is Method.GET_TRACE_TABLE, count=None)
    with pytest.raises(UnsupportedError, match="OpenSM does not serve"):
        port.sa.trace_table(path)
    assert sim.now() < 6
    sim.faults.drop(count=None)
    with pytest.raises(NoAnswerError):
        port.sa.trace_table(path)


def test_pkey_tables_say_that_they_need_the_key(port):
    with pytest.raises(InvalidRequestError, match="PYUMAD_SM_KEY"):
        port.sa.table(PKeyTableRecord)

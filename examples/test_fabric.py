"""Testing InfiniBand code with no hardware. Copy this file and run `pytest test_fabric.py`.

With `--ib-device auto` the same tests run on a real adapter, and those that break things skip.
"""

import shutil

import pytest

from pyumad.errors import NoAnswerError
from pyumad.sim import mads
from pyumad.wire import NodeRecord, NodeType


def hosts(port):
    """The code under test."""
    return {node.description for node in port.sa.nodes(node_type=NodeType.CA)}


def test_this_host_is_listed(ib_port):
    assert ib_port.local.description in hosts(ib_port)


def test_a_host_with_no_cable_is_not(ib_fabric, ib_port):
    ib_fabric.cut("gpu1")
    assert "gpu1" not in hosts(ib_port)


@pytest.mark.ib_fabric("fat-tree:128", loss=0.05)
def test_a_lossy_fabric_gives_the_whole_list(ib_open):
    assert len(hosts(ib_open(retries=7))) == 128


@pytest.mark.ib_fabric("fat-tree:64", host="host3")
def test_a_lost_answer_is_asked_for_again(ib_fabric, ib_port):
    fault = ib_fabric.faults.drop(mads(NodeRecord, response=True))
    assert len(hosts(ib_port)) == 64
    assert fault.hits == 1


def test_a_silent_sa_is_an_error_and_costs_no_real_time(ib_fabric, ib_port):
    ib_fabric.faults.drop(mads(NodeRecord, response=True), count=None)
    with pytest.raises(NoAnswerError):
        hosts(ib_port)


def test_the_list_survives_a_failover(ib_fabric, ib_port):
    before = hosts(ib_port)
    ib_fabric.start_sm("storage1")
    ib_fabric.advance(60)
    assert hosts(ib_port) == before


@pytest.mark.skipif(not shutil.which("perfquery", path="/usr/sbin"), reason="no infiniband-diags")
def test_a_c_program_sees_the_same_fabric(ib_fabric, ib_run):
    ib_fabric.set_counters("gpu1", symbol_errors=1234)
    assert "1234" in ib_run("perfquery", host="gpu1", check=True).stdout

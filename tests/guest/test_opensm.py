"""Unmodified OpenSM and saquery, Linux's RMPP, and a simulated fat tree between them."""

import asyncio
import re

import pytest

import pyumad
from pyumad import wire
from tests.rigs.guest.fabric import TIMEOUT, AttachedFabric
from tests.wire.tool_labels import values_shown

# 40 hosts on 3 leaves and 2 spines of 36 ports. Each leaf has 18 uplinks.
NODES, PORTS, LINKS = 45, 40 + 5 * 37, 2 * (40 + 3 * 18)
TABLES = {
    "nodes": ("NR", wire.NodeRecord, NODES),
    "ports": ("PIR", wire.PortInfoRecord, PORTS),
    "links": ("LR", wire.LinkRecord, LINKS),
    "paths": ("PR", wire.PathRecord, NODES * NODES),
}
pytestmark = pytest.mark.timeout(300)


@pytest.fixture(scope="module")
def tree():
    with AttachedFabric("fat-tree:40", ["host1", "host40"], sm=False) as tree:
        yield tree


@pytest.fixture(scope="module")
def opensm(tree):
    return tree.opensm("host1")


def saquery(tree, table):
    """The text of each record."""
    text = tree.tool("host40", "saquery", TABLES[table][0])
    return re.split(r"^\S.*dump:\n", text, flags=re.MULTILINE)[1:]


@pytest.fixture(scope="module")
def from_opensm(tree, opensm):
    return {table: saquery(tree, table) for table in TABLES}


@pytest.fixture(scope="module")
def expected(from_opensm):
    return {
        table: [values_shown(TABLES[table][1], record) for record in records]
        for table, records in from_opensm.items()
    }


def read_blocking(ca, table, **options):
    with pyumad.open(ca, **options) as port:
        return getattr(port.sa, table)()


def read_with_asyncio(ca, table, **options):
    async def read():
        async with pyumad.aio.open(ca, **options) as port:
            return await getattr(port.sa, table)()

    return asyncio.run(read())


def test_opensm_brings_the_whole_tree_up_without_an_error(opensm, from_opensm):
    assert opensm.errors == []
    assert [len(records) for records in from_opensm.values()] == [n for *_, n in TABLES.values()]
    states = re.findall(r"\bLinkState:\.+(\w+)", "".join(from_opensm["ports"]))
    assert states.count("Active") >= LINKS
    assert "Armed" not in states


@pytest.mark.parametrize("read", [read_blocking, read_with_asyncio])
@pytest.mark.parametrize("rmpp", ["kernel", "user"])
@pytest.mark.parametrize("table", TABLES)
def test_our_table_equals_saquerys(tree, opensm, expected, table, rmpp, read):
    records = read(tree.ca("host40"), table, rmpp=rmpp, timeout=TIMEOUT)
    asked = {"options": 0x80} if table == "ports" else {}  # extended speeds, unlike saquery
    for record, shown in zip(records, expected[table], strict=True):
        assert {field: getattr(record, field) for field in shown} == shown | asked
    assert opensm.errors == []


def comparable(record):
    """A record's lines, less what tells of the SM and not of the fabric."""
    if re.search(r"\bLinkState:\.+Down", record):  # OpenSM keeps only the states of such a port
        return re.findall(r"(?:EndPortLid|PortNum|LinkState).*", record)
    # LocalPort is where the SM's own query happened to enter a switch.
    return [line for line in record.splitlines() if "LocalPort:" not in line]


class TestSimulatedSA:
    """Our SM takes the tree over from OpenSM, on the same port."""

    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def _takeover(cls, tree, opensm, from_opensm):
        opensm.kill()
        tree.unplug("host1")
        tree.simulation.start_sm("host1")

    @pytest.mark.parametrize("table", TABLES)
    def test_saquery_reads_the_table_that_opensm_gave(self, tree, from_opensm, table):
        ours, theirs = saquery(tree, table), from_opensm[table]
        for our, their in zip(*(sorted(map(comparable, t)) for t in (ours, theirs)), strict=True):
            assert our == their

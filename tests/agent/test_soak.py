import asyncio
import ctypes
import gc
import logging
import os
import sys

import pytest

import pyumad
from pyumad.agent._stock import StockAgent
from pyumad.rmpp import Limits
from tests.rigs.agents import GPU1, LOGIN, SM_KEY, members, services, serving, until

CYCLES, WARM_UP = 200, 20
A, B = "ff12:1234::a", "ff12:1234::b"
# RMPP remembers each finished transfer for 40 s, which in so short a run would look like a leak.
FORGETFUL = {"rmpp": "user", "rmpp_limits": Limits(finished_transfers=8)}
CONFIG = f"""
verify_interval = 0.1
group = [{{ mgid = "{A}", create = true }}, {{ mgid = "{B}", create = true }}]
service = [{{ service_id = 7, name = "disk" }}]
events = {{}}
counters = {{ output_dir = "out", interval = 0.1 }}
"""


class Mallinfo(ctypes.Structure):
    """glibc's account of the C heap. The resident size swings by megabytes with what is free."""

    _NAMES = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"
    _fields_ = tuple((name, ctypes.c_size_t) for name in _NAMES.split())


def _mallinfo():
    function = ctypes.CDLL(None).mallinfo2
    function.restype = Mallinfo
    return function()


def usage():
    gc.collect()
    sys._clear_type_cache()
    heap = _mallinfo()
    return {
        "descriptors": len(os.listdir("/proc/self/fd")),
        "blocks": sys.getallocatedblocks(),
        "heap": heap.uordblks + heap.hblkhd,
        "tasks": len(asyncio.all_tasks()),
    }


@pytest.fixture
def observer(sim):
    with pyumad.open(sim=sim, sim_host="storage1", sm_key=SM_KEY, **FORGETFUL) as port:
        yield port


def agents():
    return sum(task.get_name() == "umad0" for task in asyncio.all_tasks())


@pytest.mark.timeout(600)
async def test_200_cycles_of_plug_failover_and_unplug_leave_everything_flat(
    sim, observer, tmp_path, monkeypatch
):
    """gpu1 comes and goes. login stays, so that one open port lives through every failover."""
    monkeypatch.setattr(logging.getLogger("pyumad"), "propagate", False)  # pytest keeps records
    monkeypatch.setattr(logging, "lastResort", logging.NullHandler())
    (tmp_path / "agent.toml").write_text(CONFIG)
    agent = StockAgent(tmp_path / "agent.toml", tmp_path / "run")
    record = tmp_path / "run/0x0000000000100003.held.json"

    def held_by(*gids):
        """Exactly: a stale or doubled entry would never match."""
        expected = [(mgid, gid, 1) for mgid in (A, B) for gid in gids]
        return lambda: (
            members(observer) == expected
            and {gid for _, gid, _ in services(observer)} >= set(gids)
            and len(observer.sa.subscriptions()) == 2 * len(gids)
        )

    sim.unplug("gpu1")
    async with serving(agent, sim, "login", **FORGETFUL), serving(agent, sim, "gpu1"):
        for cycle in range(WARM_UP + CYCLES):
            sim.plug("gpu1")
            await until(held_by(LOGIN, GPU1))
            sim.start_sm(("spine1", "spine2")[cycle % 2])
            assert observer.local.sm_lid == (9, 10)[cycle % 2]
            assert members(observer) == []
            await until(held_by(LOGIN, GPU1))
            sim.unplug("gpu1")
            await until(held_by(LOGIN))
            await until(lambda: agents() == 1)
            if cycle == WARM_UP - 1:
                before = usage()
        after = usage()
        assert len(services(observer)) <= 2
        sim.plug("gpu1")
        await until(held_by(LOGIN, GPU1))
    assert (members(observer), services(observer), record.exists()) == ([], [], False)
    assert after["descriptors"] == before["descriptors"]
    assert after["tasks"] <= before["tasks"] + 1
    # One open port alone is some thousands of blocks.
    assert after["blocks"] - before["blocks"] < 5 * CYCLES
    assert after["heap"] - before["heap"] < 500 * CYCLES

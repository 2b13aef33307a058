"""`pyumad sim attach`, and how an attached host follows the simulation."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import pyumad
from pyumad import wire
from pyumad.errors import DeviceRemovedError, NoAnswerError, NoPortError, OptionError
from pyumad.transport._device import Device
from pyumad.transport._registration import Registration
from tests.rigs.guest.fabric import TIMEOUT, AttachedFabric
from tests.rigs.guest.system import (
    ADAPTERS,
    PATIENCE,
    hca_counters,
    live_allocations,
    load,
    sh,
    unload,
    until,
)


@contextmanager
def attach(*arguments):
    """The running command, and the ports that it reported."""
    load("pyumad_hca")
    command = [sys.executable, "-m", "pyumad", "sim", "attach", "--json", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield process, json.loads(process.stdout.readline())
        finally:
            process.kill()


def mad_threads():
    """The rescuer of each port's work queue."""
    names = sh("sh", "-c", "cat /proc/[0-9]*/comm; true")  # a thread may end meanwhile
    return re.findall(r"^(?:kworker/R-)?ib_mad\d", names, re.MULTILINE)


def kernel_objects():
    return live_allocations("pyumad_hca", "ib_umad", "ib_core")


@contextmanager
def nothing_left_behind():
    load("pyumad_hca")
    before = kernel_objects()
    yield
    folders = "/sys/class/infiniband", "/sys/class/infiniband_mad"
    assert [path for folder in folders for path in Path(folder).glob("*/")] == []
    assert list(Path("/dev/infiniband").glob("*")) == []
    assert "[pyumad_hca]" not in Path("/proc/vmallocinfo").read_text()
    assert mad_threads() == []
    until(lambda: kernel_objects() <= before, "the kernel to free every object")  # some by RCU
    unload("pyumad_hca")
    assert not os.path.exists("/dev/pyumad_hca")


def test_stock_tools_see_the_fabric_from_each_host_until_ctrl_c():
    with attach("demo", "--hosts", "LOGIN, archive") as (process, ports):
        assert [(port["description"], port["rate"]) for port in ports] == [
            ("login", 200),
            ("archive", 40),
        ]
        for port in ports:
            listing = sh("ibnetdiscover", "-l", "-C", port["ca"], "-t", TIMEOUT * 1000)
            assert (listing.count("Ca\t"), listing.count("Switch\t")) == (8, 4)
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) in (130, -signal.SIGINT)
        assert pyumad.ports() == []


def test_with_no_sm_the_port_waits_in_init():
    with attach("fat-tree:4", "--no-sm") as (_, [port]):
        assert (port["description"], port["state"], port["lid"]) == ("host1", "init", None)


def test_without_the_module_the_error_says_how_to_get_it(fabric):
    fabric.unplug("login")
    fabric.unplug("gpu1")
    unload("pyumad_hca")
    with pytest.raises(NoPortError, match="make kmod"):
        fabric.plug("login")


@pytest.mark.parametrize(("name", "cause"), [("leaf1", "only hosts"), ("gpu1", "attached already")])
def test_what_cannot_be_attached_is_refused(fabric, name, cause):
    with pytest.raises(OptionError, match=cause):
        fabric.plug(name)
    assert len(pyumad.ports()) == 2


def test_a_host_comes_with_all_its_ports(tmp_path):
    topology = tmp_path / "two-ports.net"
    topology.write_text('Switch 8 "s"\n[3] "h"[2]\n\nHca 2 "h"\n[2] "s"[3]\n')
    with AttachedFabric(topology, ["h"]) as fabric:
        assert [str(port.state) for port in pyumad.ports()] == ["down", "active"]
        assert fabric.open("h").smp.get(wire.NodeInfo, pyumad.DirectedRoute("0,2")).local_port == 3


def test_the_kernel_gets_opensms_prefix_lmc_and_partitions(bare_fabric, tmp_path):
    (tmp_path / "partitions").write_text("Default=0x7fff: ALL=full;\nblue=0x12: ALL_CAS=full;\n")
    (tmp_path / "options").write_text("subnet_prefix 0xfec0000000000007\nlmc 2\n")
    opensm = bare_fabric.opensm(
        "storage1", "-F", tmp_path / "options", "-P", tmp_path / "partitions"
    )
    client, server = (bare_fabric.open(host) for host in ("login", "gpu1"))
    here, there = client.local, server.local
    assert (str(here.gid), here.lmc, here.pkeys) == ("fec0::7:0:0:10:1", 2, (0xFFFF, 0x8012))
    with server.register(0x09, methods=[3]) as receiver, client.register(0x09) as sender:
        to = pyumad.Address(there.lid + 3, path_bits=2, pkey_index=1, gid=there.gid)
        sender.send(to, method=3, attribute=1)
        came_from = receiver.receive(timeout=PATIENCE).address
    assert came_from == pyumad.Address(here.lid + 2, path_bits=3, pkey_index=1, gid=here.gid)
    assert opensm.errors == []


def test_opensm_learns_of_a_pulled_cable_by_trap_and_survives_a_restart(bare_fabric, opensm):
    login, gpu = bare_fabric.open("login"), bare_fabric.open("gpu1")
    lid = gpu.local.lid
    bare_fabric.simulation.cut("gpu1")
    assert gpu.local.state is wire.PortState.DOWN
    until(lambda: len(login.sa.nodes()) == 11, "OpenSM to drop the host")
    bare_fabric.simulation.restore("gpu1")
    until(lambda: gpu.local.state is wire.PortState.ACTIVE, "OpenSM to bring it back")
    opensm.restart()
    assert (gpu.local.lid, len(gpu.sa.nodes()), opensm.errors) == (lid, 12, [])
    assert "SMINFO_MASTER" in bare_fabric.tool("login", "sminfo")


@pytest.mark.timeout(300)
def test_fifty_plug_cycles_and_rmmod_leave_nothing_behind():
    descriptors = os.listdir("/proc/self/fd")
    with nothing_left_behind(), AttachedFabric("demo", []) as fabric:
        for _ in range(50):
            with pyumad.open(fabric.plug("login"), timeout=TIMEOUT) as port:
                assert len(port.sa.nodes()) == 12
                fabric.unplug("login")  # with the device open, and the table's state still held
        fabric.plug("login")
        assert kernel_objects() > 1000  # the checks do see an adapter
        assert len(mad_threads()) == 1
    assert os.listdir("/proc/self/fd") == descriptors


def test_stopping_and_then_killing_it_under_load_leaves_nothing_behind():
    errors, tables = [], []

    def query(port):
        while not errors:
            try:
                tables.append(port.sa.paths())
            except NoAnswerError:
                continue
            except pyumad.Error as error:
                errors.append(error)

    with (
        nothing_left_behind(),
        attach("demo") as (process, [attached]),
        pyumad.open(timeout=2) as port,
        closing(Device(attached["device"], None)) as flooder,
        open(attached["device"].replace("umad", "issm")),
    ):
        reader = threading.Thread(target=query, args=[port], daemon=True)
        reader.start()
        until(lambda: len(tables) > 1, "the load to start")
        process.send_signal(signal.SIGSTOP)
        flooder.register(Registration(0x09, 1))
        flooder.send([wire.Mad(bytes([1, 0x09, 1, 3]), address=pyumad.Address(2))] * 8000)
        until(lambda: "tx_queue_full" in hca_counters(attached["ca"]), "the queue to fill")
        process.kill()
        process.wait()
        assert not (ADAPTERS / attached["ca"]).exists()
        reader.join(PATIENCE)
        assert [type(error) for error in errors] == [DeviceRemovedError]

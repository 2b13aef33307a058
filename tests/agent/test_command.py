"""`pyumad agent` as a process, with real signals, on a served fabric."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from pyumad.sim import Server
from tests.rigs.agents import GPU1, members, services
from tests.rigs.cli import pyumad
from tests.rigs.ibsim import wait_until

A, B = "ff12:1234::a", "ff12:1234::b"
GROUP = '[[group]]\nmgid = "{}"\ncreate = true\n'
EXTRAS = '[[service]]\nservice_id = 7\nname = "disk"\nlease = "forever"\n[events]\n'


class Host(ExitStack):
    """gpu1, with a socket in systemd's place."""

    def __init__(self, sim, folder):
        super().__init__()
        self.server = self.enter_context(Server(sim))
        self.config, self.folder = folder / "agent.toml", folder
        self.config.write_text(GROUP.format(A) + EXTRAS)
        self.manager = self.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self.manager.bind("")  # an abstract address of the kernel's choice
        self.manager.settimeout(60)

    def start(self, *arguments, preload=False, **variables):
        command = [sys.executable, "-m", "pyumad", "agent", *arguments, "--config", self.config]
        command += ["--runtime-dir", self.folder / "run"]
        command += [] if preload else ["--sim", self.server.path, "--sim-host", "gpu1"]
        variables["NOTIFY_SOCKET"] = "@" + self.manager.getsockname()[1:].decode()
        base = self.server.environment("gpu1") if preload else os.environ
        process = subprocess.Popen(command, env=base | variables, stderr=subprocess.PIPE, text=True)
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def told(self, text):
        """What systemd is told, up to a message with that text."""
        messages = []
        while not messages or text not in messages[-1]:
            messages.append(self.manager.recv(4096).decode())
        return [message.split("\n")[0] for message in messages if "STATUS" not in message]


@pytest.fixture
def host(sim, tmp_path):
    with Host(sim, tmp_path) as host:
        yield host


def holdings(observer):
    return members(observer), services(observer), bool(len(observer.sa.subscriptions()))


EVERYTHING = [(A, GPU1, 1)], [(7, GPU1, "disk")], True
NOTHING = [], [], False


@pytest.mark.parametrize("command", [["run", "umad0"], ["watch"]], ids=" ".join)
def test_it_tells_systemd_reloads_on_sighup_and_gives_all_up_on_sigterm(host, observer, command):
    agent = host.start(*command)
    assert host.told("holds 3 of 3") == ["READY=1"]
    assert holdings(observer) == EVERYTHING

    host.config.write_text(GROUP.format("nonsense"))
    agent.send_signal(signal.SIGHUP)
    assert host.told("READY=1") == ["RELOADING=1", "READY=1"]
    assert holdings(observer) == EVERYTHING

    host.config.write_text(GROUP.format(B))
    agent.send_signal(signal.SIGHUP)
    host.told("holds 1 of 1")
    assert holdings(observer) == ([(B, GPU1, 1)], [], False)

    agent.terminate()
    host.told("STOPPING=1")
    assert (agent.wait(), holdings(observer)) == (0, NOTHING)
    assert "agent.toml: group[1].mgid: " in agent.stderr.read()


@pytest.mark.parametrize("changed", [False, True])
def test_what_a_killed_agent_held_is_reclaimed(host, observer, changed):
    agent = host.start("run", "umad0")
    host.told("holds 3 of 3")
    agent.kill()
    agent.wait()
    assert holdings(observer) == EVERYTHING

    if changed:
        host.config.write_text("format = 1")
    agent = host.start("run", "umad0")
    host.told("holds 0 of 0" if changed else "holds 3 of 3")
    assert holdings(observer) == (NOTHING if changed else EVERYTHING)
    agent.terminate()
    assert (agent.wait(), holdings(observer)) == (0, NOTHING)


def test_run_ends_with_its_device_and_watch_waits_for_the_next(host, sim, observer):
    agent = host.start("run", "/dev/infiniband/umad0", preload=True, JOURNAL_STREAM="1:1")
    host.told("holds 3 of 3")
    sim.unplug("gpu1")
    assert agent.wait() == 0
    assert agent.stderr.read().endswith("<6>umad0: sim0 port 1 was removed\n")

    agent = host.start("watch", "--rescan", "0.05")
    assert "no port: waiting for one to appear" in agent.stderr.readline()
    sim.plug("gpu1")
    wait_until(lambda: holdings(observer) == EVERYTHING, "the agent")


def test_it_has_no_socket_but_unix_ones(host):
    agent = host.start("run", "umad0")
    host.told("holds 3 of 3")
    links = [str(link.readlink()) for link in Path(f"/proc/{agent.pid}/fd").iterdir()]
    sockets = {link[8:-1] for link in links if link.startswith("socket:[")}
    unix = {line.split()[6] for line in Path("/proc/net/unix").read_text().splitlines()}
    assert sockets
    assert sockets <= unix


def test_a_second_agent_for_a_port_is_refused(host, observer):
    host.start("run", "umad0")
    host.told("holds 3 of 3")
    second = host.start("run", "0x100003")
    assert second.wait() == 1
    assert "another agent serves" in second.stderr.read()
    assert holdings(observer) == EVERYTHING


def test_a_stop_that_the_sa_does_not_hear_gives_status_3(host, sim):
    host.config.write_text(GROUP.format(A))
    agent = host.start("run", "umad0", "--timeout", "100")
    host.told("holds 1 of 1")
    sim.faults.drop(count=None)
    agent.terminate()
    assert agent.wait() == 3
    assert "the next agent will reclaim" in agent.stderr.read()


@pytest.mark.parametrize(
    ("arguments", "config", "status", "message"),
    [
        (["run", "umad7"], "", 1, "no umad device 'umad7'; choose from umad0 (sim0 port 1)"),
        (["run", "issm0"], "", 1, "no umad device 'issm0'"),
        (["run", "umad0"], "x = 1", 1, "x: there is no such key"),
        (["watch", "--runtime-dir", "/dev/null/a"], "", 1, "another directory with --runtime-dir"),
        (["watch", "--capture", "a.pcap"], "", 2, "agent run"),
        (["watch", "--timeout", "0"], "", 2, "the timeout must be above 0"),
        (["run", "SIM0:1", "--rmpp", "kmod"], "", 2, "does not serve"),
    ],
)
def test_a_mistake_ends_it_at_once(tmp_path, arguments, config, status, message):
    (path := tmp_path / "agent.toml").write_text(f"format = 1\n{config}")
    result = pyumad("--sim", "demo", "agent", *arguments, "--config", path)
    assert result.status == status
    assert message in result.err

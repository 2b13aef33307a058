"""UserRmpp on the simulated fabric, and the choice of whose RMPP an agent gets."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

import pyumad
from pyumad.errors import OptionError
from pyumad.rmpp import Limits, TransferStoppedError
from pyumad.sim import Simulation
from pyumad.transport._registration import Registration
from pyumad.transport._user_rmpp import UserRmpp
from pyumad.wire._mad import Outcome
from tests.rigs.rmpp import (
    ABORT,
    GET,
    OUI,
    RESPONSE,
    SEND,
    STOP,
    VENDOR,
    data_of,
    message,
    packet,
    reports,
    seen,
)
from tests.transport.contract import Contract

CLIENT = Registration(VENDOR, 1, oui=OUI, rmpp="user")
SERVER = CLIENT._replace(methods=frozenset({GET, SEND}))


class TestPassingThrough(Contract):
    """Agents that are not its own see the inner transport."""

    @pytest.fixture
    def simulation(self):
        return Simulation("demo")

    @pytest.fixture
    def connect(self, simulation):
        with ExitStack() as stack:
            yield lambda host: stack.enter_context(closing(UserRmpp(simulation._connect(host))))


def unheard(transport, **options):
    """Start a transfer to a LID that nobody has."""
    agent = transport.register(CLIENT)
    transport.send([message(bytes(999), cls=VENDOR, agent=agent, lid=999, **options)])
    return agent


def run(*transports):
    arrived = []
    for _ in range(50):
        for transport in transports:
            transport.wait(transport.now() + 0.001)
            arrived += transport.receive()
    return arrived


def test_a_one_way_message_arrives_whole_and_its_sender_hears_so():
    simulation = Simulation("demo")
    client, server = (UserRmpp(simulation._connect(host)) for host in ("login", "gpu1"))
    server.register(SERVER)
    data = bytes(range(256)) * 100
    lid = server.describe().lid
    client.send([message(data, cls=VENDOR, agent=client.register(CLIENT), lid=lid)])
    whole, report = run(client, server)
    assert (data_of(whole), report._outcome) == (data, Outcome.SENT)


@pytest.mark.parametrize("rmpp", ["user", "kernel"])
def test_more_segments_than_one_burst_arrive_with_no_resend(rmpp):
    simulation = Simulation("demo")
    client, server = (UserRmpp(simulation._connect(host)) for host in ("login", "gpu1"))
    server.register(SERVER)
    options = {"agent": client.register(CLIENT._replace(rmpp=rmpp)), "lid": server.describe().lid}
    client.send([message(bytes(20_000), cls=VENDOR, tid=tid, **options) for tid in range(1, 41)])
    start, arrived = client.now(), run(client, server)
    assert sum(mad._outcome == Outcome.MESSAGE for mad in arrived) == 40
    assert 0 < client.now() - start < 1


def test_a_stop_in_place_of_an_answer_fails_the_request_at_once():
    simulation = Simulation("demo")
    server = simulation._connect("gpu1")
    agent = server.register(SERVER)

    def stop(frame):
        if not frame.mad.is_response():
            tid = frame.mad.header.tid
            mad = packet(STOP, status=1, method=GET | RESPONSE, cls=VENDOR, tid=tid, lid=frame.slid)
            mad._agent = agent
            server.send([mad])

    port = pyumad.open(sim=simulation, sim_host="login")
    with port, simulation.tap(stop), pytest.raises(TransferStoppedError):
        port.register(VENDOR, oui=OUI).request(server.describe().lid, GET, 1)


def test_waiting_ends_for_its_own_timers_and_reports():
    transport = UserRmpp(Simulation("demo")._connect(), limits=Limits(max_ack_wait=1, retries=2))
    start = transport.now()
    unheard(transport, method=GET, timeout_ms=5000)
    assert transport.doze(math.inf, False) <= 0
    arrived = []
    while len(arrived) < 2:
        transport.wait(math.inf)
        arrived += transport.receive()
    assert reports(arrived) == [(Outcome.ANSWERING, 0), (Outcome.ABORTED, 126)]
    assert transport.now() - start == pytest.approx(3, abs=0.01)


def test_a_send_from_another_thread_shortens_the_wait():
    transport = UserRmpp(Simulation("demo", realtime=True)._connect(), limits=Limits(retries=0))
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(transport.wait, math.inf)
        with pytest.raises(TimeoutError):
            waiting.result(0.1)
        unheard(transport)
        try:
            waiting.result(60)
        finally:
            transport.wake()


@pytest.mark.parametrize("end", [UserRmpp.unregister, lambda transport, _: transport.close()])
def test_leaving_in_mid_transfer_tells_the_peer(end):
    simulation, frames = Simulation("demo"), []
    transport = UserRmpp(simulation._connect())
    with simulation.tap(frames.append):
        end(transport, unheard(transport))
        simulation.advance(1)
    assert seen(frames[-1].mad)[::2] == (ABORT, 127, 0)


def test_leaving_succeeds_once_the_device_is_gone():
    simulation = Simulation("demo")
    transport = UserRmpp(simulation._connect("login"))
    agent = unheard(transport)
    simulation.unplug("login")
    transport.unregister(agent)
    transport.close()


@pytest.mark.parametrize("mode", ["auto", "user"])
@pytest.mark.parametrize("seed", range(5))
def test_a_large_table_survives_5_percent_loss_with_default_settings(mode, seed):
    simulation = Simulation("fat-tree:648", seed=seed)
    with pyumad.open(sim=simulation, rmpp=mode) as port:
        clean = [bytes(node) for node in port.sa.nodes()]
        simulation.faults.impair(loss=0.05)
        assert [bytes(node) for node in port.sa.nodes()] == clean
    assert len(clean) == 648 + 54


def test_limits_apply_to_queries_in_auto_mode():
    port = pyumad.open(sim="demo", rmpp_limits=Limits(message_size=500))
    with port, pytest.raises(TransferStoppedError, match="Limits"):
        port.sa.nodes()


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"rmpp": "kmod"}, "does not serve"), ({"rmpp": "kernel", "rmpp_limits": Limits()}, "fixed")],
)
def test_what_a_mode_cannot_honour_is_refused(options, cause):
    with pytest.raises(OptionError, match=cause):
        pyumad.open(sim="demo", **options)

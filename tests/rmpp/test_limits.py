"""Timers and limits."""

import errno
import math
import subprocess
import sys

import pytest

from pyumad.errors import OptionError
from pyumad.rmpp import Limits
from pyumad.rmpp._endpoint import Endpoint
from pyumad.rmpp._limits import linux_limits
from pyumad.wire._mad import Outcome
from tests.rigs.rmpp import (
    ABORT,
    ACK,
    DATA,
    FIRST,
    LAST,
    RESPONSE,
    SEND,
    STOP,
    message,
    packet,
    reports,
    seen,
)


def seconds(*exponents):
    return sum(4.096e-6 * 2**exponent for exponent in exponents)


def run_out(endpoint):
    """Let every timer fire, and give (time, type, status) of each packet that this causes."""
    endpoint.take_wire()
    log = []
    while (now := endpoint.deadline) < math.inf:
        endpoint.expire(now)
        log += [(now, seen(mad).type, seen(mad).status) for mad in endpoint.take_wire()]
    return log


def near(time):
    return pytest.approx(time, abs=1e-4)


@pytest.mark.parametrize(
    ("limits", "timeout_ms", "wait"),
    [
        (Limits(), 0, seconds(18, 18, 16)),
        (Limits(packet_lifetime=14, return_lifetime=15, response_time=9), 0, seconds(14, 15, 9)),
        (Limits(packet_lifetime=0, response_time=0), 0, 0.05),
        (Limits(response_time=30), 0, 20),
        (Limits(), 300, 0.3),
        (Limits(), 9000, seconds(18, 18, 16)),
        (linux_limits(), 0, 2),
    ],
)
def test_sender_resends_each_response_time_and_then_aborts(limits, timeout_ms, wait):
    endpoint = Endpoint(limits)
    endpoint.send(message(b"", timeout_ms=timeout_ms), 0)
    resends = [(near(wait * (n + 1)), DATA, 0) for n in range(limits.retries)]
    assert run_out(endpoint) == [*resends, (near(wait * (limits.retries + 1)), ABORT, 126)]
    assert reports(endpoint.take_arrived())[-1] == (Outcome.ABORTED, 126)


@pytest.mark.parametrize(("resp_time", "exponent"), [(20, 20), (0, 0), (0x1F, 19)])
def test_the_peers_latest_resp_time_sets_the_wait(resp_time, exponent):
    endpoint = Endpoint()
    endpoint.send(message(bytes(600)), 0)
    endpoint.receive(packet(ACK, 1, 2, method=SEND | RESPONSE, resp_time=19), 0)
    endpoint.receive(packet(ACK, 2, 3, method=SEND | RESPONSE, resp_time=resp_time), 0)
    assert run_out(endpoint)[0][0] == near(seconds(18, 18, exponent))


def test_only_progress_refills_the_retries():
    endpoint = Endpoint(Limits(retries=1))
    endpoint.send(message(bytes(2000)), 0)
    endpoint.expire(3)
    endpoint.receive(packet(ACK, 1, 2, method=SEND | RESPONSE), 3)
    endpoint.expire(6)
    assert endpoint.open_transfers == 1
    endpoint.receive(packet(ACK, 1, 3, method=SEND | RESPONSE), 6)
    assert [entry[1:] for entry in run_out(endpoint)] == [(ABORT, 126)]


@pytest.mark.parametrize(
    ("limits", "wait"),
    [(Limits(), 8 * seconds(18, 18, 16)), (Limits(packet_lifetime=9), 10), (linux_limits(), 40)],
)
def test_receiver_aborts_when_the_sender_falls_silent(limits, wait):
    endpoint = Endpoint(limits)
    endpoint.receive(packet(DATA, 1, 220 * 100_000, flags=FIRST), 0)
    assert run_out(endpoint) == [(near(wait), ABORT, 118)]


@pytest.mark.parametrize(
    ("limits", "total"), [(Limits(), (5 + 8) * seconds(18, 18, 16)), (Limits(total_time=25), 25)]
)
def test_a_sender_that_only_repeats_itself_runs_into_the_total_time(limits, total):
    endpoint = Endpoint(limits)
    for now in range(0, 25, 4):
        endpoint.receive(packet(DATA, 1, 220 * 5, flags=FIRST), now)
    assert run_out(endpoint) == [(near(total), ABORT, 118)]


def test_a_receiver_that_dawdles_runs_into_the_total_time():
    endpoint = Endpoint(Limits(total_time=3))
    endpoint.send(message(bytes(2000)), 0)
    endpoint.receive(packet(ACK, 1, 2, method=SEND | RESPONSE), 2)
    assert run_out(endpoint) == [(near(3), ABORT, 118)]


def first_segment(length, tid=1, flags=0):
    return packet(DATA, 1, length, flags=FIRST | flags, tid=tid)


def test_an_announcement_past_the_message_size_is_stopped_at_once():
    endpoint = Endpoint()
    endpoint.receive(first_segment(0xFFFFFFFF), 0)
    assert [seen(mad)[::2] for mad in endpoint.take_wire()] == [(STOP, 1, 0)]
    assert reports(endpoint.take_arrived())[-1] == (Outcome.ABORTED, 1)


@pytest.mark.parametrize("limit", ["message_size", "total_bytes"])
@pytest.mark.parametrize("length", [0, 1100], ids=["unknown", "announced"])
@pytest.mark.parametrize(("spare", "outcome"), [(0, Outcome.MESSAGE), (-1, Outcome.ABORTED)])
def test_size_limits_hold_to_the_byte(limit, length, spare, outcome):
    endpoint = Endpoint(Limits(**{limit: 56 + 4 * 200 + 50 + spare}))
    endpoint.receive(first_segment(length), 0)
    for number in range(2, 6):
        endpoint.receive(packet(DATA, number, 70, flags=LAST * (number == 5), tid=1), 0)
    assert endpoint.take_arrived()[-1]._outcome == outcome


def test_too_many_open_transfers_are_stopped_but_single_segments_still_arrive():
    endpoint = Endpoint(Limits(open_transfers=2))
    for tid in range(3):
        endpoint.receive(first_segment(440, tid), 0)
    endpoint.receive(first_segment(20, 9, LAST), 0)
    assert [seen(mad).type for mad in endpoint.take_wire()] == [ACK, ACK, STOP, ACK]


@pytest.mark.parametrize(
    ("limits", "code"),
    [
        (Limits(open_transfers=1), errno.ENOBUFS),
        (Limits(total_bytes=1000), errno.ENOBUFS),
        (Limits(message_size=500), errno.EMSGSIZE),
    ],
)
def test_our_own_sends_past_a_limit_are_refused(limits, code):
    endpoint = Endpoint(limits)
    endpoint.send(message(bytes(400), tid=1), 0)
    endpoint.send(message(bytes(600), tid=2), 0)
    assert reports(endpoint.take_arrived()) == [(Outcome.REFUSED, code)]


def test_memory_follows_the_data_and_not_the_announcement():
    endpoint = Endpoint()
    for tid in range(1000):
        endpoint.receive(first_segment(200_000_000, tid), 0)
        endpoint.receive(packet(DATA, 2, tid=tid), 0)
    assert endpoint.open_transfers == 1000
    assert endpoint.held_bytes <= 1000 * 4096


def test_finished_transfers_are_remembered_in_bounded_number_and_time():
    endpoint = Endpoint(Limits(finished_transfers=10))
    for tid in range(50):
        endpoint.receive(first_segment(20, tid, LAST), 0)
    assert (endpoint.finished_transfers, endpoint.deadline) == (10, math.inf)
    endpoint.expire(20)
    assert endpoint.finished_transfers == 0


REASSEMBLE_32_MB = """
import re
from pyumad.rmpp._endpoint import Endpoint
from tests.rigs.rmpp import *

def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])

endpoint, count, before = Endpoint(), 160_000, peak()
endpoint.receive(packet(DATA, 1, 220 * count, flags=FIRST), 0)
for number in range(2, count + 1):
    endpoint.receive(packet(DATA, number, 220, flags=LAST * (number == count)), 0)
    endpoint.take_wire()
print(len(endpoint.take_arrived()[-1]), peak() - before)
"""


def test_reassembling_a_large_table_costs_little_more_than_the_table(pytestconfig):
    command = [sys.executable, "-c", REASSEMBLE_32_MB]
    size, growth = map(int, subprocess.check_output(command, cwd=pytestconfig.rootpath).split())
    assert size == 32_000_056
    assert growth < 1.25 * size


@pytest.mark.parametrize(
    "values",
    [
        {"window": 0},
        {"window": 257},
        {"window": 1.5},
        {"retries": None},
        {"message_size": "1M"},
        {"min_ack_wait": math.nan},
        {"min_ack_wait": 30},
        {"response_time": 0.5},
    ],
)
def test_a_bad_limit_is_refused_by_name(values):
    with pytest.raises(OptionError, match=next(iter(values))):
        Limits(**values)


@pytest.mark.parametrize("name", ["window", "windwo"])
def test_limits_cannot_be_changed_once_they_are_checked(name):
    with pytest.raises(AttributeError, match="replace"):
        setattr(Limits(), name, 8)


def test_equal_limits_hash_alike():
    assert len({Limits(), Limits(window=64), Limits(window=8)}) == 2


def test_limits_show_and_replace_only_what_was_changed():
    assert repr(Limits(window=8).replace(retries=2)) == "Limits(retries=2, window=8)"

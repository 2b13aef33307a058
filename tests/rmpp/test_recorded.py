"""Both sides against recordings: Linux's RMPP under OpenSM, and the faulty trace of June 2005."""

from itertools import groupby
from pathlib import Path

import pytest

from pyumad.rmpp._endpoint import Endpoint
from pyumad.wire import Address, Mad
from pyumad.wire._mad import Outcome
from tests.rigs.rmpp import (
    ACK,
    ACTIVE,
    DATA,
    FIRST,
    GET_TABLE,
    LAST,
    RESPONSE,
    data_of,
    message,
    packet,
    reports,
    seen,
)


def recorded_transfers():
    """Each query's (direction, MAD) pairs, without the query itself."""
    lines = (Path(__file__).parents[1] / "data/kernel-rmpp.txt").read_text().splitlines()[1:]
    wire = [(side, bytes.fromhex(mad)) for side, mad in map(str.split, lines)]
    return [list(mads)[1:] for _, mads in groupby(wire, key=lambda pair: pair[1][8:16])]


TRANSFERS = recorded_transfers()
# NodeRecords, PortInfoRecords, PathRecords and an empty table: (segments, records, stride).
TABLES = [(10, 17, 112), (12, 33, 72), (93, 289, 64), (1, 0, 0)]
each_transfer = pytest.mark.parametrize(
    ("wire", "shape"), list(zip(TRANSFERS, TABLES, strict=True)), ids=[str(t[0]) for t in TABLES]
)


def table_in(wire, shape):
    count, records, stride = shape
    segments = [mad for side, mad in wire if side == "s2c"]
    assert len(segments) == count
    return segments[0][:56] + b"".join(mad[56:] for mad in segments)[: records * stride]


def without_resp_time(mad):
    """Linux always sends RRespTime 0, where we say that we give none."""
    content = bytearray(bytes(mad))
    content[26] &= 7
    return bytes(content)


def replay(endpoint, wire, ours):
    """Feed the other side's MADs, and check that ours come when they did and are the same."""
    pending = endpoint.take_wire()
    for side, mad in wire:
        if side == ours:
            assert without_resp_time(pending.pop(0)) == mad
        else:
            assert not pending
            endpoint.receive(Mad(mad, address=Address(1)), 0)
            pending = endpoint.take_wire()
    assert not pending


@each_transfer
def test_receiver_gives_linuxs_table_and_sends_its_acks(wire, shape):
    endpoint = Endpoint()
    replay(endpoint, wire, "c2s")
    assert bytes(endpoint.take_arrived()[-1]) == table_in(wire, shape)


@each_transfer
def test_sender_makes_linuxs_segments(wire, shape):
    table = table_in(wire, shape)
    answer = Mad(table, size=len(table), address=Address(1))
    answer._token = 1
    endpoint = Endpoint()
    endpoint.send(answer, 0)
    replay(endpoint, wire, "s2c")
    assert reports(endpoint.take_arrived()) == [(Outcome.SENT, 0)]


TABLE_2005 = bytes(number % 251 for number in range(632))


def segment_2005(number, length, flags=0):
    return packet(DATA, number, length, flags=flags, data=TABLE_2005[(number - 1) * 200 :][:200])


SEGMENTS_2005 = [
    segment_2005(1, 0x370, FIRST),  # 4 x 220: the 168 bytes of padding were not taken off
    segment_2005(2, 0x370),
    segment_2005(3, 0x370),
    segment_2005(4, 0x34, LAST),
    packet(DATA, 5, 0x34, data=b"\xff" * 200),  # there is no segment 5
]


@pytest.mark.parametrize(
    ("order", "acks"),
    [((1, 2, 3, 4, 5), [1, 4, 4]), ((1, 5, 2, 3, 4), [1, 4]), ((1, 3, 4, 5, 2), [1, 4])],
)
def test_receiver_survives_the_2005_sender(order, acks):
    endpoint = Endpoint()
    for number in order:
        endpoint.receive(SEGMENTS_2005[number - 1], 0)
    _, table = endpoint.take_arrived()
    assert data_of(table) == TABLE_2005
    assert [(seen(m).type, seen(m).segment) for m in endpoint.take_wire()] == [
        (ACK, number) for number in acks
    ]


def test_sender_does_not_repeat_the_faults_of_2005():
    ack = packet(ACK, 1, 6, method=GET_TABLE, resp_time=14)
    rest = [(DATA, ACTIVE, 0, 2, 0), (DATA, ACTIVE, 0, 3, 0), (DATA, ACTIVE | LAST, 0, 4, 0x34)]
    endpoint = Endpoint()
    endpoint.send(message(TABLE_2005, method=GET_TABLE | RESPONSE), 0)
    assert [*map(seen, endpoint.take_wire())] == [(DATA, ACTIVE | FIRST, 0, 1, 0x2C8)]
    endpoint.receive(ack, 0)
    assert [*map(seen, endpoint.take_wire())] == rest

    endpoint.receive(ack, 2)
    assert endpoint.take_wire() == []
    endpoint.expire(2.3)  # 2.21 s after the first ACK: the repeat did not restart the timer
    assert [*map(seen, endpoint.take_wire())] == rest

"""Windows, ACKs, the turnaround, STOP and ABORT, one packet at a time."""

import errno

import pytest

from pyumad import rmpp
from pyumad.errors import RequestError
from pyumad.rmpp import Limits
from pyumad.rmpp._endpoint import Endpoint
from pyumad.rmpp._errors import transfer_error
from pyumad.wire import Address, Mad
from pyumad.wire._mad import Outcome
from tests.rigs.rmpp import (
    ABORT,
    ACK,
    ACTIVE,
    DATA,
    DATA_OFFSETS,
    FIRST,
    GET_MULTI,
    GET_TABLE,
    LAST,
    RESPONSE,
    SEND,
    STOP,
    TID,
    data_of,
    headers,
    message,
    packet,
    reports,
    seen,
)


def sending(segments, **options):
    """An endpoint that has sent the first of so many segments."""
    endpoint = Endpoint()
    endpoint.send(message(bytes(200 * segments), **options), 0)
    endpoint.take_wire()
    endpoint.take_arrived()
    return endpoint


def receiving(length, **limits):
    """An endpoint that has acknowledged the first segment of an answer."""
    endpoint = Endpoint(Limits(**limits))
    endpoint.receive(packet(DATA, 1, length, flags=FIRST, data=b"\1" * 200), 0)
    endpoint.take_wire()
    assert reports(endpoint.take_arrived()) == [(Outcome.ANSWERING, 0)]
    return endpoint


def replies(endpoint, mad):
    endpoint.receive(mad, 0)
    return [seen(reply) for reply in endpoint.take_wire()]


def segments_after_ack(endpoint, segment, window_last):
    ack = packet(ACK, segment, window_last, method=SEND | RESPONSE)
    return [reply.segment for reply in replies(endpoint, ack)]


@pytest.mark.parametrize(("cls", "offset"), DATA_OFFSETS.items())
def test_each_class_repeats_its_header_and_counts_it_in_the_lengths(cls, offset):
    stride, class_header = 256 - offset, offset - 36
    whole = message(b"\7" * (stride + 5), cls=cls)
    whole.write(offset - 1, b"\x55")
    endpoint = Endpoint()
    endpoint.send(whole, 0)
    endpoint.receive(packet(ACK, 1, 9, method=SEND | RESPONSE, cls=cls), 0)
    first, last = endpoint.take_wire()
    assert seen(first).length == stride + 5 + 2 * class_header
    assert seen(last).length == 5 + class_header
    assert bytes(last)[offset - 1 :] == b"\x55" + b"\7" * 5 + bytes(stride - 5)


@pytest.mark.parametrize("options", [{"cls": 0x04}, {"cls": 0x09}, {"active": False}])
def test_only_the_class_and_the_active_flag_make_a_mad_rmpp(options):
    endpoint, mad = Endpoint(), message(bytes(200), **options)
    endpoint.send(mad, 0)
    endpoint.receive(mad, 0)
    assert endpoint.take_wire() == endpoint.take_arrived() == [mad]


@pytest.mark.parametrize("options", [{"cls": 0x04}, {"active": False}])
def test_a_large_message_without_rmpp_is_refused(options):
    endpoint = Endpoint()
    endpoint.send(message(bytes(300), **options), 0)
    assert reports(endpoint.take_arrived()) == [(Outcome.REFUSED, errno.EMSGSIZE)]
    assert endpoint.take_wire() == []


def test_sender_keeps_within_the_window_and_ends_on_the_final_ack():
    endpoint = sending(7)
    assert segments_after_ack(endpoint, 1, 3) == [2, 3]
    assert segments_after_ack(endpoint, 2, 4) == [4]
    assert segments_after_ack(endpoint, 4, 100) == [5, 6, 7]
    assert endpoint.take_arrived() == []
    assert segments_after_ack(endpoint, 7, 100) == []
    (report,) = endpoint.take_arrived()
    assert (report._outcome, report._token) == (Outcome.SENT, TID)


@pytest.mark.parametrize("ack", [(1, 9), (3, 4), (3, 5)], ids=["old", "shrunk", "repeated"])
def test_stale_acks_change_nothing(ack):
    endpoint = sending(20)
    segments_after_ack(endpoint, 1, 3)
    segments_after_ack(endpoint, 3, 5)
    assert segments_after_ack(endpoint, *ack) == []
    endpoint.expire(3)
    assert [seen(mad).segment for mad in endpoint.take_wire()] == [4, 5]


def test_a_closed_window_is_probed():
    endpoint = sending(3)
    assert segments_after_ack(endpoint, 1, 1) == []
    endpoint.expire(3)
    assert [seen(mad).segment for mad in endpoint.take_wire()] == [1]


def test_a_transfer_keeps_the_headers_that_it_began_with():
    endpoint, whole = Endpoint(), message(bytes(600), cls=0x30)
    endpoint.send(whole, 0)
    whole.write(0, headers(SEND, cls=0x06, tid=TID + 1))  # as when a cancelled request is reused
    endpoint.expire(3)
    first, again = endpoint.take_wire()
    assert bytes(again) == bytes(first)


def test_a_second_send_of_an_open_transaction_is_refused():
    endpoint = sending(3)
    endpoint.send(message(b"again"), 0)
    assert reports(endpoint.take_arrived()) == [(Outcome.REFUSED, errno.EALREADY)]


def test_receiver_keeps_early_segments_and_reports_progress_at_a_gap():
    endpoint = receiving(220 * 9, window=4)
    assert replies(endpoint, packet(DATA, 2)) == []
    assert replies(endpoint, packet(DATA, 6)) == []  # beyond the window, so dropped
    assert replies(endpoint, packet(DATA, 4)) == []
    assert replies(endpoint, packet(DATA, 5)) == [(ACK, ACTIVE, 0, 2, 6)]
    assert replies(endpoint, packet(DATA, 3)) == []
    assert replies(endpoint, packet(DATA, 6)) == [(ACK, ACTIVE, 0, 6, 10)]
    assert replies(endpoint, packet(DATA, 4)) == [(ACK, ACTIVE, 0, 6, 10)]


def test_a_transfer_of_unknown_length_ends_at_last():
    endpoint = receiving(0)
    endpoint.receive(packet(DATA, 4, data=b"\4" * 200), 0)
    endpoint.receive(packet(DATA, 3, 20 + 8, flags=LAST, data=b"\3" * 200), 0)
    endpoint.receive(packet(DATA, 2, data=b"\2" * 200), 0)
    assert data_of(*endpoint.take_arrived()) == b"\1" * 200 + b"\2" * 200 + b"\3" * 8


def test_a_repeated_message_is_acknowledged_again_but_delivered_once():
    endpoint, only = Endpoint(), packet(DATA, 1, 24, flags=FIRST | LAST, method=SEND)
    assert replies(endpoint, only) == replies(endpoint, only) == [(ACK, ACTIVE, 0, 1, 1)]
    assert len(endpoint.take_arrived()) == 1


def test_asking_again_with_the_same_tid_gets_a_new_answer():
    endpoint = Endpoint()
    for data in (b"busy", b"done"):
        endpoint.send(message(b"", method=GET_TABLE, active=False, timeout_ms=100), 0)
        endpoint.receive(packet(DATA, 1, 24, flags=FIRST | LAST, data=data), 0)
        assert data_of(*endpoint.take_arrived()) == data


def test_requests_with_one_tid_from_different_peers_do_not_mix():
    peers = [Address(1), Address(2), Address(1, qpn=2), *(Address(1, gid=f"::{n}") for n in "12")]
    endpoint = Endpoint()
    for number, length, flags in [(1, 440, FIRST), (2, 220, LAST)]:
        for index, peer in enumerate(peers):
            mad = packet(DATA, number, length, flags=flags, method=SEND, data=bytes([index]) * 200)
            mad.address = peer
            endpoint.receive(mad, 0)
    assert [(mad.address, data_of(mad)) for mad in endpoint.take_arrived()] == [
        (peer, bytes([index]) * 400) for index, peer in enumerate(peers)
    ]


def test_acks_match_a_request_whose_high_tid_half_the_kernel_replaced():
    endpoint = sending(1)
    endpoint.receive(packet(ACK, 1, 1, method=SEND | RESPONSE, tid=0x15 << 32 | TID), 0)
    assert reports(endpoint.take_arrived()) == [(Outcome.SENT, 0)]


def test_requester_turns_round_on_each_final_ack_and_then_times_out():
    endpoint = sending(1, method=GET_MULTI, timeout_ms=500)
    for _ in range(2):
        endpoint.receive(packet(ACK, 1, 1, method=GET_MULTI | RESPONSE), 0)
        (turnaround,) = endpoint.take_wire()
        assert seen(turnaround) == (ACK, ACTIVE, 0, 0, 1)
        assert (bytes(turnaround)[3], turnaround._timeout_ms) == (GET_MULTI, 500)
    endpoint.expire(0.501)
    endpoint.receive(
        turnaround._report(Outcome.TIMED_OUT), 0.502
    )  # the kernel's, for the same wait
    assert reports(endpoint.take_arrived()) == [(Outcome.TIMED_OUT, 0)]


@pytest.mark.parametrize("active", [True, False])
def test_an_answer_stands_in_for_a_lost_final_ack(active):
    endpoint = sending(1, method=GET_MULTI, timeout_ms=500)
    answer = packet(DATA, 1, 20, flags=FIRST | LAST, method=GET_MULTI | RESPONSE)
    answer.write(26, bytes([FIRST | LAST | active]))
    endpoint.receive(answer, 0)
    assert reports(endpoint.take_arrived()) == [(Outcome.MESSAGE, 0)]
    assert endpoint.open_transfers == 0


def test_responder_starts_with_the_turnarounds_window():
    endpoint = Endpoint()
    endpoint.receive(packet(DATA, 1, 20, flags=FIRST | LAST, method=GET_MULTI), 0)
    endpoint.receive(packet(ACK, 0, 3, method=GET_MULTI), 0)
    endpoint.take_wire()
    endpoint.send(message(bytes(1000), method=GET_MULTI | RESPONSE), 0)
    assert [seen(mad).segment for mad in endpoint.take_wire()] == [1, 2, 3]


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        (packet(DATA, 2, 220, flags=LAST), 119),
        (packet(DATA, 3), 119),
        (packet(DATA, 3, 19, flags=LAST), 119),
        (packet(DATA, 3, 221, flags=LAST), 119),
        (packet(DATA, 2, flags=FIRST), 120),
        (packet(DATA, 1), 120),
        (packet(0), 121),
        (packet(5), 121),
        (packet(DATA, 2, status=1), 124),
        (packet(STOP, status=118), 124),
        (packet(ABORT, status=1), 124),
        (packet(DATA, 2, version=0), 125),
        (packet(DATA, 2, version=2), 125),
    ],
)
def test_receiver_aborts_on_a_violation(fault, status):
    endpoint = receiving(660)
    endpoint.receive(fault, 0)
    (abort,) = endpoint.take_wire()
    assert (bytes(abort)[3], seen(abort)) == (GET_TABLE, (ABORT, ACTIVE, status, 0, 0))
    (report,) = endpoint.take_arrived()
    assert (report._outcome, report._code, report._token) == (Outcome.ABORTED, status, TID)
    assert endpoint.open_transfers == endpoint.held_bytes == 0


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        (packet(DATA, 1, 220, flags=FIRST), 119),
        (packet(DATA, 1, 660), 120),
        (packet(DATA, 0, 660, flags=FIRST), 120),
        (packet(0, 1, 660, flags=FIRST), 121),
        (packet(DATA, 1, 660, flags=FIRST, status=1), 124),
        (packet(DATA, 1, 20, flags=FIRST | LAST, version=0), 125),
    ],
)
def test_the_requester_hears_why_an_answer_was_refused_at_its_first_segment(fault, status):
    endpoint = Endpoint()
    assert replies(endpoint, fault) == [(ABORT, ACTIVE, status, 0, 0)]
    report = endpoint.take_arrived()[-1]
    assert (report._outcome, report._code, report._token) == (Outcome.ABORTED, status, TID)
    assert endpoint.open_transfers == endpoint.held_bytes == endpoint.finished_transfers == 0


@pytest.mark.parametrize(
    ("segment", "window_last", "ack_status", "status"),
    [(1, 0, 0, 122), (2, 9, 0, 123), (1, 9, 1, 124)],
)
def test_sender_aborts_on_a_bad_ack(segment, window_last, ack_status, status):
    endpoint = sending(3)
    ack = packet(ACK, segment, window_last, status=ack_status, method=SEND | RESPONSE)
    assert replies(endpoint, ack) == [(ABORT, ACTIVE, status, 0, 0)]
    assert reports(endpoint.take_arrived()) == [(Outcome.ABORTED, status)]


def test_a_wrong_version_is_aborted_with_no_transfer_open_unless_it_is_an_abort():
    assert replies(Endpoint(), packet(DATA, 1, flags=FIRST, version=2))[0].status == 125
    assert replies(Endpoint(), packet(ABORT, status=125, version=2)) == []


def test_a_cut_segment_is_dropped():
    endpoint = Endpoint()
    cut = Mad(bytes(packet(DATA, 1, 220, flags=FIRST | LAST))[:100], size=100)
    assert replies(endpoint, cut) == endpoint.take_arrived() == []


STATUSES = [1, *range(118, 128)]


@pytest.mark.parametrize("status", STATUSES)
def test_the_peers_stop_or_abort_ends_either_side_quietly(status):
    kind = STOP if status == 1 else ABORT
    for endpoint, method in [(sending(3), SEND), (receiving(660), GET_TABLE)]:
        assert replies(endpoint, packet(kind, status=status, method=method | RESPONSE)) == []
        assert reports(endpoint.take_arrived()) == [(Outcome.ABORTED, status)]


@pytest.mark.parametrize(
    ("kind", "status", "heard"), [(STOP, 1, 1), (ABORT, 127, 127), (STOP, 118, 124)]
)
def test_the_requester_hears_of_a_stop_or_abort_in_place_of_an_answer(kind, status, heard):
    endpoint = Endpoint()
    endpoint.send(message(b"", method=GET_TABLE, active=False, timeout_ms=100), 0)
    endpoint.take_wire()
    assert len(replies(endpoint, packet(kind, status=status))) == (heard != status)
    report = endpoint.take_arrived()[-1]
    assert (report._outcome, report._code, report._token) == (Outcome.ABORTED, heard, TID)
    assert endpoint.open_transfers == endpoint.held_bytes == endpoint.finished_transfers == 0


def test_an_abort_after_the_whole_answer_or_for_no_request_of_ours_is_not_reported():
    endpoint = Endpoint()
    endpoint.receive(packet(DATA, 1, 24, flags=FIRST | LAST), 0)
    endpoint.receive(packet(ABORT, status=126), 0)
    endpoint.receive(packet(ABORT, status=126, method=SEND), 0)
    assert reports(endpoint.take_arrived()) == [(Outcome.MESSAGE, 0)]


def granted_everything(*tids):
    """An endpoint with a transfer of 5,000 segments for each TID, all within their windows."""
    endpoint = Endpoint(Limits(retries=0))
    for tid in tids:
        endpoint.send(message(bytes(200 * 5000), tid=tid), 0)
    endpoint.take_wire()
    for tid in tids:
        endpoint.receive(packet(ACK, 1, 0xFFFFFFFF, method=SEND | RESPONSE, tid=tid), 0)
    return endpoint


def test_transfers_with_huge_windows_take_turns():
    endpoint, turns = granted_everything(1, 2, 3), []
    endpoint.take_wire()
    for _ in range(6):
        assert endpoint.deadline == 0
        endpoint.expire(0)
        turns.append({mad.header.tid for mad in endpoint.take_wire()})
    assert turns == [{1}, {2}, {3}] * 2


def test_no_ack_is_due_until_a_huge_window_has_gone():
    endpoint, sent = granted_everything(1), []
    for now in range(2, 12, 2):  # the response time is 2.42 s, and there are no retries
        sent += [seen(mad).segment for mad in endpoint.take_wire()]
        endpoint.expire(now)
    assert (sent, endpoint.open_transfers) == (list(range(2, 5001)), 1)


def test_each_status_has_a_public_error_of_its_own():
    errors = {transfer_error(status) for status in STATUSES}
    assert len(errors) == len({error._reason for error in errors}) == len(STATUSES)
    assert {error.__name__ for error in errors} < set(rmpp.__all__)
    assert transfer_error(50) is rmpp.TransferError
    assert all(issubclass(error, RequestError) for error in errors)


def test_forgetting_an_agent_aborts_its_transfers_only():
    endpoint = sending(3, agent=1)
    endpoint.send(message(bytes(600), agent=2), 0)
    endpoint.take_wire()
    endpoint.forget(1)
    assert [(mad._agent, seen(mad).status) for mad in endpoint.take_wire()] == [(1, 127)]
    assert (endpoint.take_arrived(), endpoint.open_transfers) == ([], 1)

"""Whole transfers over a wire that loses, repeats and reorders, and segments of pure nonsense."""

import heapq
import math
import random
from collections import Counter
from itertools import count

from hypothesis import given
from hypothesis import strategies as st

from pyumad.rmpp import Limits
from pyumad.rmpp._endpoint import Endpoint
from pyumad.wire import Mad
from pyumad.wire._mad import Outcome
from tests.rigs.rmpp import (
    DATA_OFFSETS,
    GET_MULTI,
    GET_TABLE,
    RESPONSE,
    SEND,
    data_of,
    message,
    packet,
)

NOISE = random.Random(0).randbytes(200_000)


def play(rng, client, server, loss, answer):
    """Run both ends dry, and give what arrived at each. The server answers its first message."""
    arrived = {client: [], server: []}
    wire, order, now = [], count(), 0.0
    while True:
        for mad in server.take_arrived():
            if answer is not None and not arrived[server]:
                server.send(answer, now)
            arrived[server].append(mad)
        arrived[client] += client.take_arrived()
        for source, target in [(client, server), (server, client)]:
            for mad in source.take_wire():
                for _ in range((rng.random() >= loss) + (rng.random() < loss / 2)):
                    delay = rng.expovariate(2) if rng.random() < loss / 2 else 0.001
                    heapq.heappush(wire, (now + delay, next(order), target, mad))
        now = min(client.deadline, server.deadline)
        if wire and wire[0][0] < now:
            now, _, target, mad = heapq.heappop(wire)
            target.receive(mad, now)
        elif now < math.inf:
            client.expire(now)
            server.expire(now)
        else:
            return arrived[client], arrived[server]


def payload(rng, cls, seed):
    """Successive seeds step through every boundary up to 40 segments; a few go much further."""
    segments = rng.randrange(400) if seed % 50 == 0 else seed // 3 % 41
    size = segments * (256 - DATA_OFFSETS[cls]) + rng.choice([-1, 0, 1, rng.randrange(192)])
    return NOISE[(start := rng.randrange(10_000)) : start + max(size, 0)]


def check_delivery(arrived, data):
    messages = [mad for mad in arrived if mad._outcome == Outcome.MESSAGE]
    assert [data_of(mad) for mad in messages] in ([], [data])
    return bool(messages)


def transact(seed):
    """One transaction of the seed's type. Gives how it ended for the client."""
    rng = random.Random(seed)
    cls, method = rng.choice(list(DATA_OFFSETS)), [GET_TABLE, SEND, GET_MULTI][seed % 3]
    limits = [Limits(window=rng.choice([1, 2, 5, 64, 256]), finished_transfers=4) for _ in range(2)]
    client, server = map(Endpoint, limits)
    request_data, answer_data = payload(rng, cls, seed), payload(rng, cls, seed)
    answer = None if method == SEND else message(answer_data, method=method | RESPONSE, cls=cls)
    if method == GET_TABLE:  # a plain request, which is the engine's to retry
        server.send(answer, 0)
        answer = None
    else:
        timeout_ms = 30_000 if method == GET_MULTI else 0
        client.send(message(request_data, method=method, cls=cls, timeout_ms=timeout_ms), 0)

    at_client, at_server = play(rng, client, server, rng.choice([0, 0.05, 0.1, 0.2]), answer)

    for endpoint in (client, server):
        endpoint.expire(1e6)
        assert endpoint.open_transfers == endpoint.held_bytes == endpoint.finished_transfers == 0
    request_arrived = check_delivery(at_server, request_data)
    answer_arrived = check_delivery(at_client, answer_data)
    assert answer_arrived or Outcome.SENT not in [mad._outcome for mad in at_server]
    ends = [mad for mad in at_client or at_server if mad._outcome != Outcome.ANSWERING]
    assert len(ends) == 1
    assert request_arrived or ends[0]._outcome != Outcome.SENT
    return ends[0]._outcome, ends[0]._code


def test_10000_transfers_end_in_the_exact_bytes_or_a_typed_error():
    ends = Counter(map(transact, range(10_000)))
    successes = ends.pop((Outcome.MESSAGE, 0)) + ends.pop((Outcome.SENT, 0))
    assert set(ends) <= {(Outcome.ABORTED, 118), (Outcome.ABORTED, 126), (Outcome.TIMED_OUT, 0)}
    assert successes > 9_900


small_or_wild = st.integers(0, 5) | st.integers(0, 2**32 - 1)
nearly_valid = st.builds(
    packet,
    st.sampled_from([1, 1, 1, 2, 2, 3, 4, 0, 9]),
    small_or_wild,
    st.sampled_from([20, 220, 440, 660]) | small_or_wild,
    flags=st.sampled_from([0, 2, 4, 6]),
    status=st.sampled_from([0, 0, 0, 0, 1, 118, 255]),
    resp_time=st.integers(0, 31),
    method=st.sampled_from([GET_MULTI, GET_MULTI | RESPONSE]),
    tid=st.integers(1, 2),
)
noise = st.binary(min_size=22, max_size=300).map(lambda b: Mad(b"\1\3" + b, size=len(b) + 2))


@given(st.lists(st.tuples(nearly_valid | noise, st.floats(0, 5)), max_size=40))
def test_nonsense_never_crashes_hangs_or_leaks(script):
    endpoint, now = Endpoint(Limits(total_bytes=10_000)), 0.0
    endpoint.send(message(bytes(700), method=GET_MULTI, tid=1, timeout_ms=1000), now)
    for mad, pause in script:
        now += pause
        endpoint.expire(now)
        endpoint.receive(mad, now)
        assert endpoint.held_bytes <= 10_000 + 756
    for _ in range(100):
        if endpoint.deadline < math.inf:
            endpoint.expire(endpoint.deadline)
    assert endpoint.open_transfers == endpoint.held_bytes == 0
    assert {(len(mad), bytes(mad)[24]) for mad in endpoint.take_wire()} == {(256, 1)}

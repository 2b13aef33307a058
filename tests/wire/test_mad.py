import gc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyumad.errors import MalformedError, OptionError
from pyumad.wire import GID, Address, Mad, MadHeader, Method, PathRecord, RMPPHeader, SAHeader


def test_a_mad_is_256_zeros_unless_its_content_is_longer():
    assert bytes(Mad(b"\1")) == b"\1" + bytes(255)
    assert bytes(Mad(b"\1" * 1000)) == b"\1" * 1000
    assert bytes(Mad(size=1000)) == bytes(1000)


def test_put_sets_fields_in_place():
    mad = Mad()
    mad.put(SAHeader, management_class=3, method=Method.GET_TABLE, component_mask=0x1030)
    mad.put(PathRecord, SAHeader.SIZE, dlid=9)
    assert {i: byte for i, byte in enumerate(bytes(mad)) if byte} == {
        1: 3, 3: 0x12, 54: 0x10, 55: 0x30, 97: 9
    }  # fmt: skip


def test_a_mad_cannot_be_shorter_than_its_header():
    with pytest.raises(MalformedError, match="at least 24"):
        Mad(size=23)


@pytest.mark.parametrize("offset", [-1, 193, 2**62])
def test_nothing_is_read_or_written_outside_the_mad(offset):
    mad = Mad()
    with pytest.raises(MalformedError):
        mad.view(PathRecord, offset)
    with pytest.raises(MalformedError):
        mad.put(PathRecord, offset, dlid=1)
    with pytest.raises(OptionError, match="do not fit"):
        mad.write(offset, bytes(64))


@pytest.mark.parametrize("size", [256, 5000])
def test_a_view_outlives_its_mad(size):
    path = Mad(bytes(56) + bytes(PathRecord(dlid=9)), size=size).view(PathRecord, 56)
    gc.collect()
    scribbles = [Mad(b"\xff" * size) for _ in range(10)]
    assert path == PathRecord(dlid=9)
    del scribbles


def test_a_copy_is_independent():
    mad = Mad(b"\1", address=Address(5))
    twin = mad.copy()
    mad.write(0, b"\2")
    assert (twin.header.base_version, twin.address) == (1, Address(5))


@given(st.binary(min_size=24, max_size=40))
def test_class_and_active_flag_alone_make_a_mad_rmpp(noise):
    for management_class, has_rmpp in (3, True), (4, False), (0x2F, False), (0x30, True):
        mad = Mad(noise, size=len(noise))
        mad.put(MadHeader, management_class=management_class)
        active = len(noise) >= RMPPHeader.SIZE and noise[26] & 1
        assert mad._is_rmpp() == bool(has_rmpp and active)
        assert repr(mad).isprintable()


@pytest.mark.parametrize(
    ("management_class", "method", "modifier", "expected"),
    [(3, 0x81, 0, True), (3, 0x12, 1, False), (1, 0x07, 0, True), (5, 0x03, 1, True)],
)
def test_responses_are_what_linux_calls_responses(management_class, method, modifier, expected):
    header = MadHeader(management_class=management_class, method=method, modifier=modifier)
    assert Mad(header).is_response() == expected


@pytest.mark.parametrize(("method", "answer"), [(1, 0x81), (2, 0x81), (5, 7), (0x13, 0x92)])
def test_each_method_knows_its_answer(method, answer):
    assert Method(method).response == answer


def test_addresses_are_values():
    address = Address(5, sl=3, gid="fe80::1")
    assert address.gid == GID("fe80::1")
    assert {address, Address(5).replace(sl=3, gid="fe80::1")} == {address}
    assert address.replace(gid=None) == Address(5, sl=3)
    assert (str(address), repr(Address(5, sl=3))) == ("fe80::1 by LID 5", "Address(5, sl=3)")


@pytest.mark.parametrize("values", [{"lid": 1 << 16}, {"lid": -1}, {"lid": 1, "sl": 16}])
def test_an_address_out_of_range_is_refused(values):
    with pytest.raises(OptionError, match="it takes 0 to"):
        Address(**values)

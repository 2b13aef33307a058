"""Nothing that Python can pass reaches outside a buffer, and values survive copying."""

import copy
import pickle

import pytest

from pyumad.errors import FieldError, NoAnswerError
from pyumad.wire import Address, LinkRecord, Mad, NodeInfo, Record, Table, bits
from pyumad.wire._view import Field

COPIERS = [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]


def test_a_record_whose_size_was_changed_stays_inside_its_buffer():
    class Large(Record):
        data: bytes = bits(8 * 4096)

    Large.SIZE = 1
    with pytest.raises(FieldError, match="outside"):
        Mad().put(Large, data=b"")
    with pytest.raises(FieldError, match="outside"):
        Large(data=b"")
    with pytest.raises(FieldError, match="outside"):
        Table(Large, b"x").column("data")


@pytest.mark.parametrize(("offset", "width"), [(-1 << 40, 8), (1 << 62, 8), (0, -8)])
def test_a_field_cannot_lie_outside_every_record(offset, width):
    with pytest.raises(TypeError):
        Field("wild", offset, width, 0, NodeInfo.node_guid._codec)


def test_parts_of_a_table_that_are_made_by_hand_are_empty_or_refused():
    table = Table(LinkRecord)
    assert list(type(iter(table))()) == []
    column = type(table.column("to_lid"))
    with pytest.raises(TypeError):
        column.__new__(column)
    with pytest.raises(TypeError, match="holds records"):
        Table(int)


def test_a_mad_may_be_written_from_itself():
    mad = Mad(bytes(range(256)))
    mad.write(1, memoryview(mad)[:255])
    assert bytes(mad) == b"\0" + bytes(range(255))


@pytest.mark.parametrize("copier", COPIERS)
def test_tables_and_columns_can_be_copied(copier):
    records = [LinkRecord(from_lid=lid, to_lid=lid + 1) for lid in range(5)]
    table = Table(LinkRecord, b"".join(bytes(record) + b"\xff\xff" for record in records), stride=8)
    assert copier(table[::-2]) == records[::-2]
    assert copier(table[:0]) == []
    assert copier(table.column("to_lid")) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("copier", COPIERS)
@pytest.mark.parametrize("address", [Address(5, sl=3), Address(5, gid="fe80::1", hop_limit=2)])
def test_an_error_can_be_copied_with_its_request_and_address(copier, address):
    error = copier(NoAnswerError("lost", request=Mad(b"abc", size=40, address=address), status=3))
    assert (str(error), error.status, error.address) == ("lost", 3, address)
    assert bytes(error.request) == b"abc" + bytes(37)

"""The pure rules. Expected values are OpenSM's, from its source and its recorded answers."""

import pytest

from pyumad import GID, best, exactly, greater_than, less_than
from pyumad.errors import OptionError
from pyumad.multicast import _mgid, _rules, ipoib_mgid
from pyumad.multicast._rules import Capacity, Request
from pyumad.wire import JoinState, MCMemberRecord

GROUP = MCMemberRecord(mtu=2048, rate=20, pkey=0xFFFF, qkey=5, packet_lifetime=18)


@pytest.mark.parametrize(
    ("name", "most", "selection", "chosen"),
    [
        ("mtu", 2048, None, 2048),
        ("mtu", 2048, best(), 2048),
        ("mtu", 2048, greater_than(256), 2048),
        ("mtu", 2048, greater_than(2048), None),
        ("mtu", 2048, less_than(1024), 512),
        ("mtu", 1024, less_than(4096), 1024),
        ("mtu", 2048, less_than(256), None),
        ("mtu", 2048, exactly(1024), 1024),
        ("mtu", 2048, exactly(4096), None),
        ("rate", 40, less_than(10), 5),
        ("rate", 40, less_than(40), 28),
        ("rate", 40, less_than(25), 30),
        ("rate", 40, greater_than(14), 40),
        ("rate", 100, exactly(120), 120),
        ("rate", 120, exactly(100), None),
    ],
)
def test_a_selector_chooses_a_new_groups_value(name, most, selection, chosen):
    assert _rules.choose(name, most, selection) == chosen


@pytest.mark.parametrize(
    ("where", "fields"),
    [
        ({"mtu": greater_than(256), "rate": best(), "pkey": 0x7FFF}, []),
        ({"mtu": 1024}, ["mtu"]),  # a path would be lowered to it
        ({"mtu": less_than(1024)}, ["mtu"]),
        ({"mtu": greater_than(2048)}, ["mtu"]),
        ({"rate": greater_than(14)}, []),  # code 11, against the group's 6
        ({"rate": less_than(30)}, []),  # code 4
        ({"rate": greater_than(30), "qkey": 6, "pkey": 0x8001}, ["qkey", "pkey", "rate"]),
        ({"packet_lifetime": 1, "scope": 5, "mlid": 1}, []),
    ],
)
def test_a_selector_admits_or_refuses_and_never_changes_the_group(where, fields):
    assert list(_rules.mismatches(Request.of(**where), GROUP)) == fields


def test_the_selectors_bit_alone_puts_its_value_in_force():
    template = Request.of(mtu=1024).record
    for bit, fields in ("mtu_selector", ["mtu"]), ("mtu", []):
        assert list(_rules.mismatches(Request(template, template.mask(bit)), GROUP)) == fields


def test_two_limited_members_do_not_match():
    assert list(_rules.mismatches(Request.of(pkey=0x7FFF), GROUP.replace(pkey=0x7FFF))) == ["pkey"]


def test_the_least_capacity_goes_by_data_rate():
    assert _rules.least([Capacity(4096, 120), Capacity(2048, 100)]) == (2048, 120)
    assert list(_rules.excesses(GROUP, Capacity(1024, 14))) == ["mtu", "rate"]


def test_a_lifetime_is_chosen_next_to_its_bound():
    selections = greater_than(10), less_than(10), exactly(10), best(), less_than(0)
    assert list(map(_rules.choose_lifetime, selections)) == [11, 9, 10, 0, None]


def test_only_giving_up_bit_1_while_bit_8_stays_strands_a_group():
    pairs = (9, 1), (11, 3), (9, 9), (9, 8), (3, 1)
    assert [_rules.strands(*map(JoinState, pair)) for pair in pairs] == [1, 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("address", "options", "mgid"),
    [
        ("224.0.0.2", {"pkey": 0x8000}, "ff12:401b:8000::2"),  # RFC 4391's examples
        ("ff02::2", {"pkey": 0x8000}, "ff12:601b:8000::2"),
        ("239.255.255.250", {}, "ff12:401b:ffff::fff:fffa"),
        ("255.255.255.255", {"pkey": 1, "scope": 5}, "ff15:401b:8001::ffff:ffff"),
        ("ff05:1:2:3:4:5:6:7", {}, "ff12:601b:ffff:3:4:5:6:7"),
    ],
)
def test_ipoib_mgids(address, options, mgid):
    assert ipoib_mgid(address, **options) == GID(mgid)
    assert _mgid.is_ipoib(GID(mgid))


@pytest.mark.parametrize(
    ("address", "options"), [("10.0.0.1", {}), ("x", {}), ("224.0.0.1", {"scope": 16})]
)
def test_only_a_multicast_address_has_an_ipoib_mgid(address, options):
    with pytest.raises(OptionError):
        ipoib_mgid(address, **options)

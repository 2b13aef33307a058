"""`cm route` and `cm check` against real OpenSM with a prefix routes file."""

import json

import pytest

from tests.rigs import ibsim

TOPOLOGY = """
Switch 8 "leaf"
[1] "here"[1]
[2] "near"[1]
[3] "first"[1]
[4] "second"[1]

caguid=0x100000
Hca 1 "here"
[1] "leaf"[1]

caguid=0x100010
Hca 1 "near"
[1] "leaf"[2]

rtguid=0x300000
Rt 1 "first"
[1] "leaf"[3]

rtguid=0x300010
Rt 1 "second"
[1] "leaf"[4]
"""
ROUTES = """
0xfec0000000000002 *
0xfec0000000000003 0x300011
0xfec0000000000004 0x999999
0xfec0000000000004 *
"""


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    if reason := ibsim.missing():
        pytest.skip(reason)
    folder = tmp_path_factory.mktemp("routed")
    (folder / "net").write_text(TOPOLOGY)
    (folder / "routes").write_text(ROUTES)
    arguments = "--prefix_routes_file", folder / "routes", "--subnet_prefix", "0xfec0000000000001"
    with ibsim.Ibsim(folder / "net", opensm_arguments=arguments) as rig:
        yield rig


def cm(rig, *arguments):
    return rig.pyumad("--timeout", 5000, "--json", "cm", *arguments, host="here", check=False)


@pytest.mark.parametrize(
    ("gid", "router"), [("fec0:0:0:2::7", "first"), ("fec0:0:0:3::7", "second")]
)
def test_an_off_subnet_route_is_the_one_that_saquery_gets(rig, gid, router):
    route = json.loads(cm(rig, "route", gid).stdout)
    request, vector = route["request"], route["active"]
    asked = "--sgid-to-dgid", f"{request['local_gid']}-{gid}"
    path = ibsim.fields(rig.run("saquery", *asked, host="here").stdout)

    assert (route["routed"], route["hops"][1]["description"], route["alternate"]) == (
        True,
        router,
        None,
    )
    assert (request["local_lid"], request["remote_lid"]) == (0xFFFF, 0xFFFF)
    assert (request["subnet_local"], request["local_gid"]) == (False, path["sgid"])
    assert (route["hops"][0]["lid"], vector["dlid"]) == (int(path["slid"]), int(path["dlid"]))
    assert vector["grh"]["dgid"] == request["remote_gid"] == path["dgid"] == gid
    assert vector["grh"]["hop_limit"] == int(path["hop_flow_raw"], 16) == 255
    assert route["mtu"] == 128 << (int(path["mtu"], 16) & 0x3F)
    assert (route["pkey"], vector["sl"]) == (int(path["pkey"], 16), int(path["sl"], 16))


def test_a_route_within_the_subnet_has_real_lids(rig):
    route = json.loads(cm(rig, "route", "fec0:0:0:1::10:11").stdout)
    asked = "--sgid-to-dgid", "fec0:0:0:1::10:1-fec0:0:0:1::10:11"
    lid = int(ibsim.fields(rig.run("saquery", *asked, host="here").stdout)["dlid"])
    assert (route["routed"], route["request"]["remote_lid"]) == (False, lid)


@pytest.mark.parametrize("prefix", ["fec0:0:0:9::", "fec0:0:0:4::"], ids=["no line", "dead router"])
def test_no_route_is_a_clear_error(rig, prefix):
    result = cm(rig, "route", f"{prefix}7")
    assert (result.returncode, result.stdout) == (1, "")
    assert f"the SA has no router for {prefix}/64" in result.stderr


def test_check_says_what_opensm_cannot_serve_and_what_nobody_can_know(rig):
    result = cm(rig, "check", "fec0:0:0:2::7", "--timeout", 1000, "--retries", 1)
    local, remote_sa, reversed_ = json.loads(result.stdout)["strategies"]
    assert [v["carries_data"] for v in (local, remote_sa, reversed_)] == [None, False, False]
    assert "no SA answers" in remote_sa["reasons"][0]
    assert "no source outside its subnet" in reversed_["reasons"][0]

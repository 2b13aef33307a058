"""Joining under a real OpenSM that has been told not to compare a join's values."""

import pytest

from tests.rigs import ibsim

TOPOLOGY = """
Switch 8 "leaf"
[1] "here"[1]

Hca 1 "here"
[1] "leaf"[1]
"""
OPTIONS = "mcgroup_join_validation FALSE\n"
BROADCAST = "ff12:401b:ffff::ffff:ffff"


@pytest.fixture(scope="module")
def mcast(tmp_path_factory):
    if reason := ibsim.missing():
        pytest.skip(reason)
    folder = tmp_path_factory.mktemp("options")
    (folder / "net").write_text(TOPOLOGY)
    (folder / "options").write_text(OPTIONS)
    with ibsim.Ibsim(folder / "net", opensm_arguments=("-F", folder / "options")) as rig:
        yield lambda *words: rig.pyumad(
            "--timeout", 5000, "mcast", *words, host="here", check=False
        )


def test_a_group_with_another_qkey_is_refused_though_opensm_lets_the_port_in(mcast):
    refused = mcast("join", BROADCAST, "--qkey", 7, "--keep", "--force-leave")
    assert "Q_Key is 0x00000b1b and you asked for 0x00000007" in refused.stderr
    assert (refused.returncode, "SA status" in refused.stderr) == (1, False)
    assert "not in that group" in mcast("leave", BROADCAST, "--force").stderr

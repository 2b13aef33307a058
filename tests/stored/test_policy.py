"""A multicast policy that a site wrote for format 1 keeps its meaning."""

from pathlib import Path

import pytest

from pyumad.multicast import Bound, Policy, PolicyError, Rule

SAMPLE = Path(__file__).parent / "data/policy-1.toml"


def test_format_1_is_read_whole():
    assert Policy.load(SAMPLE) == Policy(
        [
            Rule("ff00::/8", create=False, mtu=Bound(min=1024)),
            Rule(
                "ff12:1234::/32",
                create=True,
                fit=["archive", "0x0002c90300337141", "fe80::10:3", 8],
                rate=Bound(default=40, min=2.5, max=100),
                pkey=Bound(allowed=[0xFFFF, 0x8001]),
                sl=Bound(default=3, allowed=[3]),
            ),
            Rule(
                "ff15::/16",
                fit="all",
                scope=Bound(default=5, allowed=[5]),
                qkey=Bound(default=0x0B1B, allowed=[0x0B1B]),
                traffic_class=Bound(default=8, max=32),
            ),
        ]
    )


def test_a_newer_format_is_refused_for_that_alone(tmp_path):
    newer = SAMPLE.read_text().replace("format = 1", "format = 2\nnovelty = true")
    (path := tmp_path / "policy.toml").write_text(newer)
    with pytest.raises(PolicyError) as caught:
        Policy.load(path)
    assert str(caught.value) == f"{path}: format: this pyumad reads format 1, not 2"

"""A site's policy: reading it, and joining under it."""

import tomllib

import pytest

from pyumad.errors import OptionError
from pyumad.multicast import Bound, ForbiddenError, Policy, PolicyError, Rule
from tests.rigs.capped import capped

TEXT = """\
format = 1

[[rule]]
create = false
mtu = { min = 1024 }

[[rule]]
prefix = "ff12:1234::/32"
create = true
fit = ["archive"]
rate = { default = 20, max = 100 }
pkey = { allowed = [0xffff, 0x8001] }
sl = 3
"""
POLICY = Policy(
    [
        Rule(
            "ff12:1234::/32",
            create=True,
            fit=["archive"],
            rate=Bound(default=20, max=100),
            pkey=Bound(allowed=[0xFFFF, 0x8001]),
            sl=3,
        ),
        Rule(create=False, mtu=Bound(min=1024)),
    ]
)
MGID = "ff12:1234::1"


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace("0x8001", '"0x8001"').replace("ff12", "FF12"),
    ],
)
def test_toml_says_what_python_does(tmp_path, text):
    (path := tmp_path / "policy.toml").write_bytes(text.encode())
    assert Policy.load(path) == POLICY != Policy()


def test_a_new_group_gets_the_defaults_of_every_rule_above_it(port):
    member = port.multicast.join(MGID, create=True, policy=POLICY)
    assert (member.mtu, member.rate, member.sl, member.pkey) == (2048, 20, 3, 0xFFFF)


@pytest.mark.parametrize(
    ("host", "bound", "asked", "mtu"),
    [
        ("login", Bound(max=2048), None, 2048),
        ("login", Bound(default=1024), None, 1024),
        ("login", Bound(default=1024), "max", 4096),
        ("login", Bound(default=1024), ">256", 1024),
        ("login", Bound(default=1024), ">1024", 2048),
        ("login", Bound(default=1024), 512, 512),
        ("archive", Bound(default=4096), None, 2048),
    ],
)
def test_the_default_gives_way_to_the_caller_and_to_the_port(open_host, host, bound, asked, mtu):
    policy = Policy([Rule(mtu=bound)])
    assert open_host(host).multicast.join(MGID, create=True, mtu=asked, policy=policy).mtu == mtu


def test_the_scope_of_an_assigned_mgid_comes_from_the_policy(port):
    member = port.multicast.join(create=True, policy=Policy([Rule(scope=5)]))
    assert (str(member.mgid)[:9], member.record.hop_limit) == ("ff15:a01b", 255)


@pytest.mark.parametrize(
    ("mgid", "options", "words"),
    [
        ("ff12:9::1", {}, "the policy for ff00::/8 forbids it"),
        (
            MGID,
            {"mtu": 512},
            "policy for ff00::/8 allows at least 1024, but you asked for exactly 512",
        ),
        (MGID, {"sl": 0}, "with SL 0: .* ff12:1234::/32 allows only 3"),
        (MGID, {"pkey": 0x8002}, "allows only 0xffff or 0x8001"),
    ],
)
def test_a_forbidden_group_is_not_created(port, mgid, options, words):
    with pytest.raises(ForbiddenError, match=words):
        port.multicast.join(mgid, create=True, policy=POLICY, **options)
    assert len(port.multicast.groups()) == 1


def test_bounds_also_keep_a_port_out_of_an_existing_group(port, open_host):
    open_host("gpu1").multicast.join("ff12:9::1", create=True, mtu=512)
    with pytest.raises(ForbiddenError, match="cannot join ff12:9::1 with MTU 512"):
        port.multicast.join("ff12:9::1", policy=POLICY)
    with pytest.raises(ForbiddenError, match="with scope 2"):
        port.multicast.join("ff12:9::1", policy=Policy([Rule(scope=Bound(min=5))]))
    assert port.multicast.held("ff12:9::1") == 0


@pytest.mark.parametrize(
    ("line", "key", "words"),
    [
        ("mut = 2048", "mut", "no such key; there are prefix, create, fit, mtu"),
        ("mtu = 1500", "mtu", "256, 512, 1024, 2048, 4096"),
        ("mtu = true", "mtu", "a number"),
        ("mtu = '>256'", "mtu", "min and max"),
        ("mtu = [1024]", "mtu", "a number"),
        ("mtu = { minimum = 256 }", "mtu.minimum", "no such key"),
        ("mtu = { min = 4096, max = 256 }", "mtu.min", "above the max"),
        ("rate = { min = 100, max = 120 }", "rate.min", "ranks above"),
        ("rate = nan", "rate", "one of"),
        ("mtu = { default = 256, min = 512 }", "mtu.default", "at least 512"),
        ("sl = { allowed = [] }", "sl.allowed", "one or more"),
        ("sl = { allowed = [1, 9], max = 7 }", "sl.allowed", "at most 7"),
        ("sl = 16", "sl", "15"),
        ("sl = 1.5", "sl", "whole number"),
        ("pkey = 0x8000", "pkey", "no partition"),
        ("create = 'no'", "create", "true or false"),
        ("fit = [true]", "fit", "a node is a description"),
        ("fit = { a = 1 }", "fit", "a list of nodes"),
        ("fit = 'al'", "fit", r'"all", or a list of nodes such as \["al"\]'),
        ("prefix = 'fe80::/10'", "prefix", "ff00::/8"),
        ("prefix = 'ff12::1/16'", "prefix", "host bits"),
        ("prefix = 'ff12:1234::'", "prefix", "/32"),
    ],
)
def test_each_mistake_names_its_key(line, key, words):
    with pytest.raises(PolicyError, match=words) as caught:
        Policy.from_toml(tomllib.loads(f"[[rule]]\nprefix = 'ff15::/16'\n[[rule]]\n{line}"))
    assert [name for name, _ in caught.value.mistakes] == [f"rule[2].{key}"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"mtu = 1\n[[rule]]\n[[rule]]\n", r"(?s)mtu: .*rule\[2\].prefix: "),
        (b"[rule]\nmtu = 2048", "double brackets"),
        (b"", "it is empty"),
        (b"rule = [1]", r"rule\[1\]: it must be a table"),
        (b"[[rule]]\nprefix = ff12::/16", "not valid TOML: .*line 2"),
        (b"a = " + b"[" * 9999, "not valid TOML"),
        (TEXT.encode("utf-16"), "not UTF-8"),
        (b"#" * (2 << 20), "limit of 1 MiB"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_named_with_all_its_mistakes(tmp_path, content, words):
    (path := tmp_path / "policy.toml").write_bytes(content)
    with pytest.raises(PolicyError, match=words) as caught:
        Policy.load(path)
    assert str(caught.value).startswith(f"{path}: ")


@pytest.mark.parametrize("rules", ["site.toml", Rule(), [{"mtu": 2048}], None])
def test_a_policy_is_made_of_rules(rules):
    with pytest.raises(OptionError, match="list of Rules"):
        Policy(rules)


def join_under(policy):
    return capped("--sim", "demo", "mcast", "join", "new", "--keep", "--policy", policy)


@pytest.mark.parametrize(("count", "status"), [(1024, 0), (1025, 1)])
def test_a_policy_has_up_to_1024_rules(tmp_path, count, status):
    rules = (f"[[rule]]\nprefix = 'ff12:{n:x}::/32'\n" for n in range(count))
    (path := tmp_path / "policy.toml").write_text("".join(rules))
    result = join_under(path)
    assert (result.status, "the limit is 1,024" in result.err) == (status, bool(status))


def test_an_endless_file_is_refused_at_once():
    result = join_under("/dev/zero")
    assert (result.status, "limit of 1 MiB" in result.err) == (1, True)


@pytest.mark.parametrize("part", ["a.", '"\\"" . ', "'.'\t."])
def test_a_key_of_very_many_parts_is_refused_before_it_is_parsed(tmp_path, part):
    (path := tmp_path / "policy.toml").write_text(part * 100_000 + "a = 1")
    result = join_under(path)
    assert (result.status, "limit of 16 parts" in result.err) == (1, True)

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyumad.agent._config import Config, ConfigError, load
from pyumad.cli import run
from pyumad.multicast import Policy, Rule

GROUP = '[[group]]\nmgid = "ff12::1"\n'
SERVICE = '[[service]]\nid = 1\nname = "a"\n'
RULE = "[[policy.rule]]\n"
# Format 1 must be read for ever: add to this, and never change it.
FORMAT_1 = """
format = 1
verify_interval = 2.5

[[policy.rule]]
prefix = "ff12:1234::/32"
sl = 1

[[group]]
mgid = "FF12:1234::1"
create = true
state = ["full_member", "non_member"]
mtu = ">1024"
qkey = 0x1b
fit = "all"
ports = ["MLX5_0:1", "0x0002C90300A1B2C1"]

[[group]]
mgid = "239.1.2.3"
force_leave = true

[[service]]
id = "0xF000000000000001"
name = "scratch"
pkey = 0x8001
lease = "forever"
data16 = [988, "0x10"]

[events]
traps = ["gid_in_service", 128]

[counters]
folder = "metrics"
of = "fabric"
interval = 30
formats = "prometheus"
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "agent.toml"


def read(path, text):
    path.write_text(text)
    return load(path)


def test_format_1_is_read(path):
    config = read(path, FORMAT_1)
    first, second = config.groups
    assert config.verify_interval == 2.5
    assert config.policy == Policy([Rule("ff12:1234::/32", sl=1)])
    assert (str(first.mgid), first.create, first.state, first.fit) == ("ff12:1234::1", 1, 3, "all")
    assert {name: str(value) for name, value in first.values} == {
        "mtu": "greater than 1024",
        "qkey": "27",
    }
    assert first.ports.names == {"mlx5_0:1", 0x0002C90300A1B2C1}
    assert (str(second.mgid), second.force_leave) == ("ff12:401b:ffff::f01:203", True)  # RFC 4391
    assert config.services[0][:6] == (0xF000000000000001, "scratch", 0x8001, None, (), (988, 16))
    assert config.events.traps == {64, 128}
    assert config.counters[:4] == (path.parent / "metrics", "fabric", 30, ("prometheus",))


def test_holding_nothing_has_to_be_said_as_an_empty_file_may_be_half_written(path):
    assert read(path, "format = 1") == Config()
    with pytest.raises(ConfigError, match="empty"):
        read(path, "")


def test_a_file_saved_on_windows_means_the_same(path):
    clean = read(path, FORMAT_1)
    path.write_bytes(FORMAT_1.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load(path) == clean


def test_a_policy_may_be_a_file_beside_it(path):
    path.with_name("site.toml").write_text("[[rule]]\nsl = 3\n")
    assert read(path, 'policy = "site.toml"').policy == Policy([Rule(sl=3)])
    path.with_name("site.toml").write_text("[[rule]]\nsl = 99\n")
    with pytest.raises(ConfigError, match=r"agent.toml: policy: .*site.toml: rule\[1\].sl: "):
        load(path)


@pytest.mark.parametrize(
    ("text", "key", "cause"),
    [
        ("format = 2\nnew = 1", "format", "reads format 1, not 2"),
        ("[[groups]]", "groups", "no such key; there are format, "),
        ('[group]\nmgid = "ff12::1"', "group", "[[group]], in double brackets"),
        ("[[events]]", "events", "single brackets"),
        ("verify_interval = nan", "verify_interval", "0.1 to 86,400"),
        ('verify_interval = "10s"', "verify_interval", "a number of seconds"),
        ('policy = "absent.toml"', "policy", "absent.toml: No such file"),
        (RULE + "sl = 16", "policy.rule[1].sl", "16"),
        ("[[group]]", "group[1].mgid", "missing"),
        ('[[group]]\nmgid = "fe80::1"', "group[1].mgid", "not an MGID"),
        ('[[group]]\nmgid = "10.0.0.1"', "group[1].mgid", "not a multicast address"),
        (GROUP + "mtu = 1500", "group[1].mtu", "2048"),
        (GROUP + "sl = true", "group[1].sl", "a number or text"),
        (GROUP + 'create = "yes"', "group[1].create", "true or false"),
        (GROUP + 'state = "boss"', "group[1].state", "full_member"),
        (GROUP + 'fit = "all"', "group[1].fit", "needs create = true"),
        (GROUP + 'create = true\nstate = "non_member"', "group[1].create", "only a full member"),
        (GROUP + "ports = 1", "group[1].ports", "a port GUID or a name"),
        (GROUP + "ports = []", "group[1].ports", "empty"),
        (GROUP + 'ports = "umad0"', "group[1].ports", "another port after a reboot"),
        (GROUP + GROUP, "group[2]", "group[1] is for group ff12::1 too"),
        (GROUP + "create = true\n" + RULE + "create = false", "group[1].create", "forbids"),
        (GROUP + 'mtu = ">2048"\n' + RULE + "mtu.max = 2048", "group[1].mtu", "at most 2048"),
        (GROUP + "sl = 2\n" + RULE + "sl = 1", "group[1].sl", "allows only 1"),
        (GROUP + RULE + "scope = 5", "group[1].mgid", "scope"),
        ("[[service]]\nid = 1", "service[1].name", "missing"),
        ('[[service]]\nid = -1\nname = "a"', "service[1].id", "-1"),
        (f'[[service]]\nid = 1\nname = "{"a" * 65}"', "service[1].name", "64"),
        (SERVICE + "lease = 1", "service[1].lease", 'at least 2, or "forever"'),
        (SERVICE + "pkey = 0x8000", "service[1].pkey", "names no partition"),
        (SERVICE + "data8 = [256]", "service[1].data8", "data8"),
        (SERVICE + "data64 = [1, 2, 3]", "service[1].data64", "at most 2"),
        (SERVICE + SERVICE, "service[2]", "service[1] is for service 0x1 too"),
        ('[events]\ntraps = ["fire"]', "events.traps", "no trap 'fire'"),
        ("[counters]", "counters.folder", "missing"),
        ('[counters]\nfolder = "a"\nof = "all"', "counters.of", "'port' or 'fabric'"),
        ('[counters]\nfolder = "a"\nformats = ["csv"]', "counters.formats", "'json' or"),
        pytest.param(GROUP * 1025, "group", "the limit is 1,024", id="too many"),
    ],
)
def test_a_mistake_is_named_by_its_key_and_cause(path, text, key, cause):
    with pytest.raises(ConfigError) as caught:
        read(path, text)
    (line,) = str(caught.value).splitlines()
    assert line.startswith(f"{path}: {key}: ")
    assert cause in line


def test_a_group_may_differ_between_ports(path, observer):
    config = read(path, f'{GROUP}sl = 1\nports = "sim0:2"\n{GROUP}sl = 2\nports = "sim0:1"')
    assert [group.values for group in config.on(observer.local).groups] == [(("sl", 2),)]


@pytest.mark.parametrize(
    ("ports", "included"),
    [
        ('"sim0"', True),
        ('"sim"', False),
        ('"SIM0:1"', True),
        ('"sim0:11"', False),
        ("0x10000b", True),
        ('"0x000000000010000B"', True),
        ('"0000:0000:0010:000b"', True),
        ('["0x100001", "mlx5_0"]', False),
    ],
)
def test_a_section_is_for_the_ports_that_it_names(path, observer, ports, included):
    assert bool(read(path, f"[events]\nports = {ports}").on(observer.local).events) == included


SCALARS = st.sampled_from(
    ["-1", "0", "1e400", "nan", "true", '""', '"x"', '"\\u0000"', "2020-01-01", "1.5", "{a = 1}"]
) | st.integers(-(2**70), 2**70).map(str)


@settings(max_examples=400)
@given(st.data())
def test_no_value_of_any_key_gives_a_traceback(tmp_path_factory, data):
    lines = FORMAT_1.splitlines()
    number = data.draw(st.sampled_from([n for n, line in enumerate(lines) if " = " in line]))
    value = data.draw(SCALARS | st.lists(SCALARS, max_size=2).map(lambda v: f"[{','.join(v)}]"))
    key = lines[number].split()[0]
    lines[number] = f"{key} = {value}"
    try:
        read(tmp_path_factory.getbasetemp() / "mutant.toml", "\n".join(lines))
    except ConfigError as error:
        assert "mutant.toml: " in str(error)  # noqa: PT017


def test_check_lists_every_mistake_and_gives_status_2(path, capsys):
    path.write_text(f'colour = 1\n{GROUP}sl = 99\nmtu = 3\n[[service]]\nname = "a"')
    assert run(["agent", "check", str(path)]) == 2
    keys = [line.split(": ") for line in capsys.readouterr().err.splitlines()]
    assert [parts[parts.index(str(path)) + 1] for parts in keys] == [
        "colour",
        "group[1].sl",
        "group[1].mtu",
        "service[1].id",
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "No such file"), (b"a = ", "not valid TOML"), ("a = 1".encode("utf-16"), "not UTF-8")],
)
def test_check_names_a_file_that_cannot_be_read(path, capsys, content, cause):
    if content:
        path.write_bytes(content)
    assert run(["agent", "check", str(path)]) == 2
    assert cause in capsys.readouterr().err


def test_check_says_what_a_good_file_holds(path, capsys):
    path.write_text(FORMAT_1)
    assert run(["agent", "check", str(path)]) == 0
    assert capsys.readouterr().out.endswith("is good: 2 groups, 1 service, events, counters\n")
    assert run(["agent", "check", str(path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["services"] == ["0xf000000000000001"]

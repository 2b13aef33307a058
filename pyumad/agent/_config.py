"""The stock agent's configuration. docs/agents.md gives the format."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pyumad.errors import OptionError
from pyumad.multicast import Policy, PolicyError, ipoib_mgid
from pyumad.multicast._mgid import creation_fault, parse_mgid
from pyumad.multicast._policy import _create as _boolean
from pyumad.multicast._policy import _read, load_toml, read_fit
from pyumad.multicast._rules import FULL_STATES, SCALES, Request, candidates
from pyumad.multicast._wish import NAMES, Wish, read_state
from pyumad.sa._keeper import INTERVAL
from pyumad.sa._services import _changed
from pyumad.sa._subscriptions import trap_numbers
from pyumad.transport._local_port import DEFAULT_PKEY, FULL_MEMBER, LocalPort
from pyumad.wire import GID, GUID, JoinState, MCMemberRecord, ServiceRecord
from pyumad.wire._codecs import parse_integer

FORMAT = 1
LEASE = 60
_MAX_ENTRIES = 1024  # of groups, and of services; a switch has about as many MLIDs
_MAX_SECONDS = 86_400
_DATA = ("data8", "data16", "data32", "data64")

T = TypeVar("T")
Reader = Callable[[Any], Any]


class ConfigError(OptionError):
    """A configuration is mistaken. Each line gives the file, a key and the cause."""


class Ports(NamedTuple):
    """The ports that a section is for. With no names, all."""

    names: frozenset[GUID | str] = frozenset()

    def include(self, local: LocalPort) -> bool:
        its = {local.port_guid, local.ca.lower(), f"{local.ca.lower()}:{local.port}"}
        return not self.names or bool(self.names & its)

    def overlap(self, other: "Ports") -> bool:
        return not (self.names and other.names) or bool(self.names & other.names)


class Group(NamedTuple):
    mgid: GID
    state: JoinState = JoinState.FULL_MEMBER
    create: bool = False
    fit: Sequence[str | int | GID] | None = None
    force_leave: bool = False
    values: tuple[tuple[str, Any], ...] = ()
    ports: Ports = Ports()

    def __str__(self) -> str:
        return f"group {self.mgid}"


class Service(NamedTuple):
    id: int
    name: str
    pkey: int = DEFAULT_PKEY
    lease: int | None = LEASE
    data8: tuple[int, ...] = ()
    data16: tuple[int, ...] = ()
    data32: tuple[int, ...] = ()
    data64: tuple[int, ...] = ()
    ports: Ports = Ports()

    @property
    def key(self) -> tuple[int, int]:
        return self.id, self.pkey

    @property
    def content(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("name", "lease", *_DATA)}

    def __str__(self) -> str:
        return f"service {self.id:#x}"


class Events(NamedTuple):
    traps: frozenset[int] | None = None
    ports: Ports = Ports()

    def __str__(self) -> str:
        return "events"


class Sweeps(NamedTuple):
    folder: Path
    of: str = "port"
    interval: float = 60
    formats: tuple[str, ...] = ("json", "prometheus")
    ports: Ports = Ports()


class Config(NamedTuple):
    verify_interval: float = INTERVAL
    policy: Policy = Policy()
    groups: tuple[Group, ...] = ()
    services: tuple[Service, ...] = ()
    events: Events | None = None
    counters: Sweeps | None = None

    def on(self, local: LocalPort) -> "Config":
        """What is left for one port."""
        events, counters = self.events, self.counters
        return self._replace(
            groups=tuple(group for group in self.groups if group.ports.include(local)),
            services=tuple(service for service in self.services if service.ports.include(local)),
            events=events if events and events.ports.include(local) else None,
            counters=counters if counters and counters.ports.include(local) else None,
        )


def load(path: str | Path) -> Config:
    """Read a configuration, or raise ConfigError with every mistake in it."""
    try:
        return load_toml(path, partial(_config, Path(path).absolute().parent))
    except PolicyError as error:
        raise ConfigError(str(error)) from None
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None


def _config(folder: Path, table: Mapping[str, Any]) -> Config:
    if (format := table.get("format", FORMAT)) != FORMAT:  # its other keys may mean anything
        raise PolicyError([("format", f"this pyumad reads format {FORMAT}, not {format!r}")])
    mistakes: list[tuple[str, str]] = []
    readers: dict[str, Reader] = {
        "format": int,
        "verify_interval": _seconds,
        "policy": partial(_policy, folder),
        "group": partial(_tables, "group"),
        "service": partial(_tables, "service"),
        "events": partial(_section, Events, {"traps": _traps}, ()),
        "counters": partial(_sweeps, folder),
    }
    values = _read(table, readers, "", mistakes)
    values.pop("format", None)

    def entries(name: str, read: Reader, identity: Callable[[Any], Hashable]) -> tuple[Any, ...]:
        tables = {f"{name}[{n}]": table for n, table in enumerate(values.pop(name, ()), 1)}
        good = _read(tables, dict.fromkeys(tables, read), "", mistakes)
        for (earlier, first), (key, second) in combinations(good.items(), 2):
            if identity(first) == identity(second) and first.ports.overlap(second.ports):
                mistakes.append((key, f"{earlier} is for {first} too, on the same ports"))
                break
        return tuple(good.values())

    policy = values.get("policy")
    groups = entries("group", partial(_group, policy), lambda group: group.mgid)
    services = entries("service", _service, lambda service: service.key)
    if mistakes:
        raise PolicyError(mistakes)
    return Config(groups=groups, services=services, **values)


def _section(
    make: Callable[..., T], readers: dict[str, Reader], required: Sequence[str], table: Any
) -> T:
    if not isinstance(table, Mapping):
        raise ValueError("it must be one table, such as begins with its name in single brackets")
    mistakes = [(name, "it is missing") for name in required if name not in table]
    values = _read(table, readers | {"ports": _ports}, "", mistakes)
    if mistakes:
        raise PolicyError(mistakes)
    return make(**values)


def _tables(name: str, given: Any) -> list[Any]:
    if not isinstance(given, list) or not all(isinstance(table, Mapping) for table in given):
        raise ValueError(f"begin each {name} with [[{name}]], in double brackets")
    if len(given) > _MAX_ENTRIES:
        raise ValueError(f"there are {len(given):,}, and the limit is {_MAX_ENTRIES:,}")
    return given


def _policy(folder: Path, given: Any) -> Policy:
    if isinstance(given, Mapping):
        return Policy.from_toml(given)
    path = folder / _text(given)
    try:
        return Policy.load(path)
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from None
    except PolicyError as error:
        raise PolicyError([("", line) for line in str(error).split("\n")]) from None


def _group(policy: Policy | None, table: Any) -> Group:
    def make(**given: Any) -> Group:
        values = {name: given.pop(name) for name in NAMES if name in given}
        group = Group(**given, values=tuple(values.items()))
        wish = Wish(group.mgid, group.state, values, create=True, policy=policy, fit=group.fit)
        if mistakes := _contradictions(group, wish):
            raise PolicyError(mistakes)
        return group

    readers: dict[str, Reader] = {
        "mgid": _mgid,
        "state": _state,
        "create": _boolean,
        "fit": read_fit,
        "force_leave": _boolean,
        **{name: partial(_group_value, name) for name in NAMES},
    }
    return _section(make, readers, ["mgid"], table)


def _contradictions(group: Group, wish: Wish) -> list[tuple[str, str]]:
    """What would fail on any fabric."""
    mistakes = []
    for name, bound in wish.terms.bounds.items():
        value = wish.scope if name == "scope" else wish.values.get(name)
        if name in SCALES and (selection := wish.request.selection(name)):
            possible = candidates(name, SCALES[name][-1], selection)
        else:
            possible = [] if value is None else [value]
        if possible and not any(bound.admits(name, one) for one in possible):
            mistakes.append(("mgid" if name == "scope" else name, wish._bound(name)))
    if group.fit and not group.create:
        mistakes.append(("fit", "it shapes a new group, so it needs create = true"))
    if group.create and not wish.terms.create:
        mistakes.append(("create", f"the policy for {wish.terms.prefixes['create']} forbids it"))
    elif group.create and (fault := creation_fault(group.mgid)):
        mistakes.append(("create", f"no group can be created with this MGID: {fault}"))
    elif group.create and not group.state & FULL_STATES:
        mistakes.append(("create", f"only a full member can create a group, not a {group.state}"))
    return mistakes


def _mgid(given: Any) -> GID:
    text = _text(given)
    return ipoib_mgid(text) if "." in text and ":" not in text else parse_mgid(text)


def _state(given: Any) -> JoinState:
    return read_state(",".join(map(_text, _several(given))))


def _group_value(name: str, given: Any) -> Any:
    value = MCMemberRecord.parse(name, _scalar(given))
    Request.of(**{name: value})  # for its range checks
    return value


def _service(table: Any) -> Service:
    readers: dict[str, Reader] = {
        "id": partial(_service_value, "service_id"),
        "name": lambda given: _service_value("name", _text(given)),
        "pkey": _pkey,
        "lease": _lease,
        **{name: partial(_data, name) for name in _DATA},
    }
    return _section(Service, readers, ["id", "name"], table)


def _service_value(name: str, given: Any) -> Any:
    return getattr(ServiceRecord(**{name: ServiceRecord.parse(name, _scalar(given))}), name)


def _pkey(given: Any) -> int:
    pkey: int = _service_value("pkey", given)
    if not pkey & ~FULL_MEMBER:
        raise ValueError(f"{pkey:#06x} names no partition")
    return pkey


def _lease(given: Any) -> int | None:
    if str(given).strip().lower() == "forever":
        return None
    with suppress(OptionError):
        return _changed(ServiceRecord(), {"lease": _service_value("lease", given)}).lease
    raise ValueError(f'it takes whole seconds, at least 2, or "forever", not {given!r}')


def _data(name: str, given: Any) -> tuple[int, ...]:
    numbers = tuple(parse_integer(_scalar(one)) for one in _several(given))
    ServiceRecord().replace(**{name: numbers})  # for its range checks
    return numbers


def _traps(given: Any) -> frozenset[int] | None:
    return trap_numbers(map(_scalar, _several(given)))


def _sweeps(folder: Path, table: Any) -> Sweeps:
    readers: dict[str, Reader] = {
        "folder": lambda given: folder / _text(given),
        "of": partial(_one_of, ("port", "fabric")),
        "interval": _seconds,
        "formats": lambda given: tuple(
            _one_of(("json", "prometheus"), one) for one in _several(given)
        ),
    }
    return _section(Sweeps, readers, ["folder"], table)


def _ports(given: Any) -> Ports:
    return Ports(frozenset(map(port_name, _several(given))))


def port_name(given: Any) -> GUID | str:
    """A port GUID, ADAPTER:PORT or ADAPTER."""
    if isinstance(given, int) and not isinstance(given, bool) and given > 0xFFFF:
        return GUID(given)
    text = str(given).strip().lower()
    if re.fullmatch(r"0x[0-9a-f]{5,16}|[0-9a-f]{16}|[0-9a-f]{4}(:[0-9a-f]{4}){3}", text):
        return GUID(int(text.replace(":", ""), 16))
    if re.fullmatch(r"umad\d+", text):
        raise ValueError(f"{text} may be another port after a reboot; give its port GUID")
    if not isinstance(given, str) or not re.fullmatch(r"[a-z][\w.-]*(:(0|[1-9]\d*))?", text):
        raise ValueError(f'it takes a port GUID or a name like "mlx5_0:1", not {given!r}')
    return text


def _several(given: Any) -> list[Any]:
    if given == []:
        raise ValueError("the list is empty; give a value, or leave the key out")
    return given if isinstance(given, list) else [given]


def _one_of(choices: Sequence[str], given: Any) -> str:
    if (choice := str(given).strip().lower()) not in choices:
        raise ValueError(f"it takes {' or '.join(map(repr, choices))}, not {given!r}")
    return choice


def _seconds(given: Any) -> float:
    if type(given) not in (int, float) or not 0.1 <= given <= _MAX_SECONDS:
        raise ValueError(f"it takes a number of seconds, 0.1 to {_MAX_SECONDS:,}, not {given!r}")
    return float(given)


def _text(given: Any) -> str:
    if not isinstance(given, str) or not given.strip() or "\0" in given:
        raise ValueError(f"it takes text in quotes, not {given!r}")
    return given.strip()


def _scalar(given: Any) -> str:
    if type(given) not in (int, float, str):
        raise ValueError(f"it takes a number or text, not {given!r}")
    return str(given)

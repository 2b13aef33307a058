"""A site's rules for groups: which may be created, with what values, and which may be joined."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from ipaddress import IPv6Network
from os import PathLike
from typing import Any, NamedTuple, Self, TypeVar

from pyumad.errors import FieldError
from pyumad.multicast._errors import PolicyError
from pyumad.multicast._rules import SCALES, rank
from pyumad.transport._local_port import FULL_MEMBER
from pyumad.wire import GID, MCMemberRecord, Selection, Selector

FORMAT = 1
BOUNDED = ("mtu", "rate", "pkey", "sl", "scope", "qkey", "traffic_class")
ALL = "all"
_EVERY_GROUP = "ff00::/8"
_MAX_FILE_SIZE = 1 << 20

T = TypeVar("T")
Name = str | int | GID
_Mistakes = list[tuple[str, str]]


@dataclass(frozen=True, kw_only=True)
class Bound:
    """The values that a field may have, and the one that a new group gets unless told."""

    default: float | None = None
    min: float | None = None
    max: float | None = None
    allowed: Sequence[float] | None = None

    def admits(self, name: str, value: float | None) -> bool:
        if value is None:
            return False
        place = _place(name, value)
        return (
            (self.min is None or place >= _place(name, self.min))
            and (self.max is None or place <= _place(name, self.max))
            and (self.allowed is None or place in [_place(name, one) for one in self.allowed])
        )

    def describe(self, name: str) -> str:
        parts = [
            f"{words} {show(name, value)}"
            for words, value in (("at least", self.min), ("at most", self.max))
            if value is not None
        ]
        if self.allowed is not None:
            parts.append("only " + " or ".join(show(name, value) for value in self.allowed))
        return " and ".join(parts) or "any"


def _place(name: str, value: float) -> float:
    if name == "pkey":  # a bound is about the partition, whatever the membership
        return int(value) & ~FULL_MEMBER
    return rank(name, value) if name in SCALES else value


def show(name: str, value: Any) -> str:
    field = MCMemberRecord.field(name)
    return field.codec.to_text(value, field.width) + (" Gb/s" if name == "rate" else "")


@dataclass(frozen=True)
class Rule:
    """What holds for the groups under an MGID prefix. None leaves it to a shorter prefix.

    A bare value in place of a `Bound` is both the default and the only value allowed. `fit` names
    the ports that a new group must suit, or is "all" for those of every CA.
    """

    prefix: str | IPv6Network = _EVERY_GROUP
    create: bool | None = None
    fit: Sequence[Name] | None = None
    mtu: Bound | int | None = None
    rate: Bound | float | None = None
    pkey: Bound | int | None = None
    sl: Bound | int | None = None
    scope: Bound | int | None = None
    qkey: Bound | int | None = None
    traffic_class: Bound | int | None = None


class Terms(NamedTuple):
    """All that a policy says about one group."""

    create: bool
    fit: Sequence[Name]
    bounds: Mapping[str, Bound]
    prefixes: Mapping[str, IPv6Network]  # whose rule each setting comes from


class Policy:
    """Rules by MGID prefix. Each setting comes from the longest prefix that has it."""

    def __init__(self, rules: Iterable[Rule | Mapping[str, Any]] = ()) -> None:
        mistakes: _Mistakes = []
        self._rules: dict[IPv6Network, dict[str, Any]] = {}
        for number, rule in enumerate(rules, 1):
            key = f"rule[{number}]"
            table = vars(rule) if isinstance(rule, Rule) else rule
            if not isinstance(table, Mapping):
                mistakes.append((key, "it must be a table, begun with [[rule]]"))
                continue
            settings = _read({"prefix": _EVERY_GROUP, **table}, _SETTINGS, key, mistakes)
            if (prefix := settings.pop("prefix", None)) in self._rules:
                mistakes.append((f"{key}.prefix", f"an earlier rule is for {prefix} too"))
            elif prefix is not None:
                self._rules[prefix] = settings
        if mistakes:
            raise PolicyError(mistakes)
        self._rules = dict(sorted(self._rules.items(), key=lambda item: item[0].prefixlen))

    @classmethod
    def from_toml(cls, table: Mapping[str, Any], *, key: str = "") -> Self:
        """The policy in a parsed TOML table. `key` is where that table lies in a larger file."""
        mistakes: _Mistakes = []
        rules = _read(table, {"format": _format, "rule": _list_of_rules}, "", mistakes)
        try:
            policy = cls(rules.get("rule", ()))
        except PolicyError as error:
            mistakes += error.mistakes
        if mistakes:
            raise PolicyError([(_path(key, name), cause) for name, cause in mistakes])
        return policy

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """The policy in a TOML file."""
        return load_toml(path, cls.from_toml)

    def _terms(self, mgid: GID) -> Terms:
        settings: dict[str, Any] = {}
        prefixes: dict[str, IPv6Network] = {}
        for prefix, rule in self._rules.items():
            if mgid in prefix:
                settings |= rule
                prefixes |= dict.fromkeys(rule, prefix)
        return Terms(settings.pop("create", True), settings.pop("fit", ()), settings, prefixes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Policy) and self._rules == other._rules

    def __repr__(self) -> str:
        return f"Policy({[{'prefix': str(p), **rule} for p, rule in self._rules.items()]})"


def load_toml(path: str | PathLike[str], read: Callable[[Mapping[str, Any]], T]) -> T:
    """What `read` makes of a TOML file. Every mistake is a PolicyError that names the file."""
    import tomllib

    with open(path, "rb") as file:
        content = file.read(_MAX_FILE_SIZE + 1)
    try:
        if len(content) > _MAX_FILE_SIZE:
            raise PolicyError([("", f"it is over the limit of {_MAX_FILE_SIZE >> 20} MiB")])
        table = tomllib.loads(content.decode("utf-8-sig"))
        if not table:  # more likely a failed copy than a wish to allow everything
            raise PolicyError([("", f"it is empty; to set nothing, write format = {FORMAT}")])
        return read(table)
    except PolicyError as error:
        mistakes = error.mistakes
    except UnicodeDecodeError:
        mistakes = (("", "it is not UTF-8, as TOML must be; save it as that"),)
    except (ValueError, RecursionError) as error:
        mistakes = (("", f"it is not valid TOML: {error}"),)
    raise PolicyError(mistakes, str(path))


def _path(*keys: str) -> str:
    return ".".join(filter(None, keys))


def _read(
    table: Mapping[str, Any],
    readers: Mapping[str, Callable[[Any], Any]],
    key: str,
    mistakes: _Mistakes,
) -> dict[str, Any]:
    """Each good value of a table, as its reader gives it. A reader raises ValueError."""
    values = {}
    for name, value in table.items():
        path = _path(key, name)
        if name not in readers:
            mistakes.append((path, f"there is no such key; there are {', '.join(readers)}"))
        elif value is not None:
            try:
                values[name] = readers[name](value)
            except PolicyError as error:
                mistakes += [(_path(path, inner), cause) for inner, cause in error.mistakes]
            except ValueError as error:
                mistakes.append((path, str(error)))
    return values


def _format(value: Any) -> int:
    if str(value) != str(FORMAT):
        raise ValueError(f"this pyumad reads format {FORMAT}, not {value!r}")
    return FORMAT


def _list_of_rules(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise ValueError("begin each rule with [[rule]], in double brackets")
    return value


def _prefix(value: Any) -> IPv6Network:
    try:
        if "/" not in str(value):  # it would be taken for one MGID
            raise ValueError("it has no length")
        prefix = IPv6Network(str(value).strip())
    except ValueError as error:
        raise ValueError(f'{error}; write a prefix such as "ff12:1234::/32"') from None
    if not prefix.is_multicast:
        raise ValueError(f"{prefix} is not within {_EVERY_GROUP}, where MGIDs are")
    return prefix


def _create(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"it takes true or false, without quotes, not {value!r}")
    return value


def read_fit(value: Any) -> Sequence[Name]:
    if isinstance(value, str) and value.strip().lower() == ALL:
        return ALL
    names = (
        tuple(value)
        if isinstance(value, Iterable) and not isinstance(value, str | Mapping)
        else (value,)
    )
    for name in names:
        if isinstance(name, bool) or not isinstance(name, Name) or name == "":
            raise ValueError(f'it takes "all", or descriptions, GUIDs, GIDs and LIDs, not {name!r}')
    return names


def _value(name: str, given: Any) -> Any:
    if isinstance(given, bool) or not isinstance(given, int | float | str):
        raise ValueError(f"it takes a number, not {given!r}")
    value = MCMemberRecord.parse(name, str(given))
    if isinstance(value, Selection):
        if value.selector != Selector.EXACTLY:
            raise ValueError(f"it takes a number, not {given!r}; bound it with min and max")
        value = value.value
    if name == "pkey" and not value & ~FULL_MEMBER:
        raise FieldError(f"{value:#06x} names no partition")
    return getattr(MCMemberRecord(**{name: value}), name)


def _bound(name: str) -> Callable[[Any], Bound]:
    def one(given: Any) -> Any:
        return _value(name, given)

    def several(given: Any) -> tuple[Any, ...]:
        if not isinstance(given, list | tuple) or not given:
            raise ValueError("it takes a list of one or more values")
        return tuple(map(one, given))

    def read(given: Any) -> Bound:
        table = vars(given) if isinstance(given, Bound) else given
        if not isinstance(table, Mapping):
            return Bound(default=one(given), allowed=(one(given),))
        mistakes: _Mistakes = []
        readers = {"default": one, "min": one, "max": one, "allowed": several}
        bound = Bound(**_read(table, readers, "", mistakes))
        limits = replace(bound, allowed=None)
        if bound.min is not None and not limits.admits(name, bound.min):
            low, high = show(name, bound.min), show(name, bound.max)
            mistakes.append(("min", f"{low} ranks above the max, {high}"))
        elif not all(limits.admits(name, value) for value in bound.allowed or ()):
            mistakes.append(("allowed", f"each must be {limits.describe(name)}"))
        elif bound.default is not None and not bound.admits(name, bound.default):
            default = show(name, bound.default)
            mistakes.append(
                ("default", f"it is {default}, but the rule allows {bound.describe(name)}")
            )
        if mistakes:
            raise PolicyError(mistakes)
        return bound

    return read


_SETTINGS: dict[str, Callable[[Any], Any]] = {
    "prefix": _prefix,
    "create": _create,
    "fit": read_fit,
    **{name: _bound(name) for name in BOUNDED},
}

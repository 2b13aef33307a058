"""Port counters as a sweep found them. Absent, zero and saturated are three different things."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from copy import copy
from functools import cache
from typing import Any, Literal, SupportsIndex, get_args

from pyumad.errors import FieldError, OptionError, UnknownNodeError
from pyumad.fabric._model import Fabric, Failure, Node, NodeName, NodePort
from pyumad.fabric._tally import Tally
from pyumad.fabric._text import counted
from pyumad.wire._pma_attributes import DATA_UNIT
from pyumad.wire._values import GUID

CounterName = Literal[
    "symbol_errors",
    "link_error_recoveries",
    "link_downed",
    "rcv_errors",
    "rcv_remote_physical_errors",
    "rcv_switch_relay_errors",
    "xmit_discards",
    "xmit_constraint_errors",
    "rcv_constraint_errors",
    "local_link_integrity_errors",
    "excessive_buffer_overruns",
    "qp1_dropped",
    "vl15_dropped",
    # The rest count traffic, and not errors.
    "xmit_bytes",
    "rcv_bytes",
    "xmit_packets",
    "rcv_packets",
    "unicast_xmit_packets",
    "unicast_rcv_packets",
    "multicast_xmit_packets",
    "multicast_rcv_packets",
    "xmit_wait",  # congestion, which a healthy fabric has too
]
NAMES: tuple[CounterName, ...] = get_args(CounterName)
ERRORS = NAMES[: NAMES.index("xmit_bytes")]
FIELD_NAMES = tuple(name.replace("_bytes", "_data") for name in NAMES)  # in the attributes
UNITS = tuple(DATA_UNIT if name.endswith("_bytes") else 1 for name in NAMES)

_COLUMNS: dict[str, int] = {name: column for column, name in enumerate(NAMES)}
_ERROR_MASK = (1 << len(ERRORS)) - 1


@cache
def names_in(mask: int) -> tuple[CounterName, ...]:
    return tuple(name for column, name in enumerate(NAMES) if mask >> column & 1)


def column_of(name: str) -> int:
    if name not in _COLUMNS:
        raise FieldError(f"there is no counter {name!r}; there are {', '.join(NAMES)}")
    return _COLUMNS[name]


class Reading:
    """One port's counters: `reading["link_downed"]` or `reading.link_downed`. None if absent."""

    __slots__ = ("_counters", "_row", "port")

    def __init__(self, counters: Counters, row: int) -> None:
        self._counters, self._row = counters, row
        self.port = counters._ports[row]

    def __getitem__(self, name: CounterName) -> int | None:
        return self._counters._tally.value(self._row, column_of(name))

    def __getattr__(self, name: str) -> int | None:
        if name not in _COLUMNS:
            raise AttributeError(f"a reading has no counter or attribute {name!r}")
        return self._counters._tally.value(self._row, _COLUMNS[name])

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *NAMES]

    @property
    def saturated(self) -> tuple[CounterName, ...]:
        """The counters that have stopped at their ceiling. The true count is that or more."""
        return names_in(self._counters._tally.saturated(self._row))

    @property
    def reset(self) -> tuple[CounterName, ...]:
        """After `since`: the counters that fell, as they do when cleared or on a reboot."""
        rise = self._counters._rise
        return names_in(rise.reset(self._row)) if rise else ()

    @property
    def errors(self) -> dict[CounterName, int]:
        """The error counters that are not zero. After `since`, how much they rose instead.

        One that is saturated is always included, as it may be rising unseen.
        """
        tally = self._counters._rise or self._counters._tally
        mask = (tally.nonzero(self._row) | tally.saturated(self._row)) & _ERROR_MASK
        return {name: tally.value(self._row, _COLUMNS[name]) or 0 for name in names_in(mask)}

    def increase(self, name: CounterName) -> int | None:
        """After `since`: how much a counter rose. At least that, if it is saturated or reset."""
        rise = self._counters._rise
        if rise is None:
            raise OptionError("one sweep shows no change; use later.since(earlier)")
        return rise.value(self._row, column_of(name))

    def rate(self, name: CounterName) -> float | None:
        """After `since`: the increase per second. None if absent, saturated or reset."""
        increase, seconds = self.increase(name), self._counters.seconds
        if increase is None or not seconds or name in self.saturated or name in self.reset:
            return None
        return increase / seconds

    def to_json(self) -> dict[str, Any]:
        """What `pyumad counters --json` prints for this port."""
        import json

        from pyumad.fabric._json_rows import readings

        values: dict[str, Any] = json.loads(readings(self._counters, [self._row]))
        return values

    def __repr__(self) -> str:
        return f"<Reading of {self.port}, errors {self.errors}>"


class Counters:
    """A `Reading` for each port that answered, and `failures` for the rest."""

    NAMES = NAMES

    def __init__(self, ports: list[NodePort], tally: Tally, failures: list[Failure]) -> None:
        self.failures = failures
        self.time: float | None = None  # when the sweep began, in seconds since the epoch
        self.simulated: bool | None = None
        self.seconds: float | None = None  # after `since`, the time between the two sweeps
        self.cleared = 0  # how many ports had their counters zeroed once they were read
        self._clock: float | None = None  # like `time`, on a clock that is never set
        self._ports = ports
        self._tally = tally
        self._rise: Tally | None = None
        self._rows = [row for row in range(len(ports)) if tally.present(row)]
        self._places: dict[NodePort, int] | None = None

    @property
    def complete(self) -> bool:
        """False if any port went unread; `failures` says which."""
        return not self.failures

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Reading]:
        return (Reading(self, row) for row in self._rows)

    def __getitem__(self, key: NodeName | tuple[NodeName, int]) -> Reading:
        """The reading of a `NodePort`, of `[node, port]`, or of a host's only port.

        A plain int is a position, as in a list, and not a LID.
        """
        if isinstance(key, SupportsIndex) and not isinstance(key, GUID):
            return Reading(self, self._rows[key])
        if isinstance(key, NodePort):
            if key not in self._index():
                raise UnknownNodeError(f"there is no reading for {key}")
            return Reading(self, self._index()[key])
        node, port = key if isinstance(key, tuple) and len(key) == 2 else (key, None)
        reading, *others = self._of(node, port)
        if others or (port is None and reading.port.node.is_switch):
            raise OptionError(f"{reading.port.node} has several ports: give [node, port]")
        return reading

    def __contains__(self, key: NodeName | tuple[NodeName, int]) -> bool:
        try:
            self[key]
        except (UnknownNodeError, IndexError):
            return False
        return True

    def troubled(self) -> Counters:
        """Only the readings that have `errors`."""
        tally = self._rise or self._tally
        return self._view(
            row for row in self._rows if (tally.nonzero(row) | tally.saturated(row)) & _ERROR_MASK
        )

    def since(self, earlier: Counters) -> Counters:
        """The same readings, which now also know their increases, rates and resets."""
        if not isinstance(earlier, Counters):
            raise OptionError("since takes earlier Counters; load_counters reads them from a file")
        if {self.simulated, earlier.simulated} == {True, False}:
            then, now = ("simulated", "real") if earlier.simulated else ("real", "simulated")
            raise OptionError(f"the earlier sweep is of a {then} fabric, and this one is {now}")
        if self._clock is not None and earlier._clock is not None:
            seconds = self._clock - earlier._clock
        else:
            seconds = self.time - earlier.time if self.time and earlier.time else 0
        if seconds < 0:
            raise OptionError("the sweeps are the wrong way round: the earlier one is dated later")
        rows: list[int | None] = list(range(len(self._ports)))
        if self._ports != earlier._ports:
            rows = list(map(earlier._index().get, self._ports))
        view = copy(self)
        view._rise, view.seconds = self._tally.minus(earlier._tally, rows), seconds
        return view

    def to_json(self) -> dict[str, Any]:
        """What `pyumad counters --json` prints. For its text, `dumps` is quicker."""
        import json

        from pyumad.fabric._formats import dumps

        document: dict[str, Any] = json.loads(dumps(self))
        return document

    def _of(self, name: NodeName, number: int | None) -> Counters:
        """The readings of one node, or of one of its ports. There is at least one."""
        fabric = Fabric()
        fabric.nodes, fabric.failures = self._nodes(), self.failures
        fabric._by_guid = {node.guid: node for node in fabric.nodes}
        node = fabric.node(name)
        ports = self._ports
        chosen = self._view(
            row
            for row in self._rows
            if ports[row].node == node and number in (None, ports[row].number)
        )
        if not chosen:
            where = node if number is None else f"{node} port {number!r}"
            raise UnknownNodeError(f"there is no reading for {where}")
        return chosen

    def _nodes(self) -> list[Node]:
        """Those that were asked, and their neighbours."""
        ends = (end for port in self._ports for end in (port, port.remote) if end)
        return list(dict.fromkeys(end.node for end in ends))

    def _only(self, ports: Iterable[NodePort]) -> Counters:
        return self._view(map(self._index().__getitem__, dict.fromkeys(ports)))

    def _view(self, rows: Iterable[int]) -> Counters:
        view = copy(self)
        view._rows, view._places = list(rows), None
        return view

    def _index(self) -> dict[NodePort, int]:
        if self._places is None:
            self._places = {self._ports[row]: row for row in self._rows}
        return self._places

    def __repr__(self) -> str:
        partial = f", {counted(len(self.failures), 'failure')}" if self.failures else ""
        return f"<Counters of {counted(len(self), 'port')}{partial}>"

"""Port counters as a sweep found them. Absent, zero and saturated are three different things."""

from __future__ import annotations

from collections.abc import Container, Iterator
from copy import copy
from functools import cache

from pyumad.errors import FieldError, OptionError, UnknownNodeError
from pyumad.fabric._model import Failure, NodePort
from pyumad.fabric._tally import Tally
from pyumad.wire._pma_attributes import DATA_UNIT

ERRORS = (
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
)
TRAFFIC = (
    "xmit_bytes",
    "rcv_bytes",
    "xmit_packets",
    "rcv_packets",
    "unicast_xmit_packets",
    "unicast_rcv_packets",
    "multicast_xmit_packets",
    "multicast_rcv_packets",
    "xmit_wait",  # congestion, which a healthy fabric has too
)
NAMES = ERRORS + TRAFFIC
FIELD_NAMES = tuple(name.replace("_bytes", "_data") for name in NAMES)  # in the attributes
UNITS = tuple(DATA_UNIT if name.endswith("_bytes") else 1 for name in NAMES)

_COLUMNS = {name: column for column, name in enumerate(NAMES)}
_ERROR_MASK = (1 << len(ERRORS)) - 1


@cache
def names_in(mask: int) -> tuple[str, ...]:
    return tuple(name for name, column in _COLUMNS.items() if mask >> column & 1)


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

    def __getitem__(self, name: str) -> int | None:
        return self._counters._tally.value(self._row, column_of(name))

    def __getattr__(self, name: str) -> int | None:
        if name not in _COLUMNS:
            raise AttributeError(f"a reading has no counter or attribute {name!r}")
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *NAMES]

    @property
    def saturated(self) -> tuple[str, ...]:
        """The counters that have stopped at their ceiling. The true count is that or more."""
        return names_in(self._counters._tally.saturated(self._row))

    @property
    def reset(self) -> tuple[str, ...]:
        """After `since`: the counters that fell, as they do when cleared or on a reboot."""
        rise = self._counters._rise
        return names_in(rise.reset(self._row)) if rise else ()

    @property
    def errors(self) -> dict[str, int]:
        """The error counters that are not zero. After `since`, how much they rose instead.

        One that is saturated is always included, as it may be rising unseen.
        """
        tally = self._counters._rise or self._counters._tally
        mask = (tally.nonzero(self._row) | tally.saturated(self._row)) & _ERROR_MASK
        return {name: tally.value(self._row, _COLUMNS[name]) or 0 for name in names_in(mask)}

    def increase(self, name: str) -> int | None:
        """After `since`: how much a counter rose. At least that, if it is saturated or reset."""
        rise = self._counters._rise
        if rise is None:
            raise OptionError("one sweep shows no change; use later.since(earlier)")
        return rise.value(self._row, column_of(name))

    def rate(self, name: str) -> float | None:
        """After `since`: the increase per second. None if absent, saturated or reset."""
        increase, seconds = self.increase(name), self._counters.seconds
        if increase is None or not seconds or name in self.saturated or name in self.reset:
            return None
        return increase / seconds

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
        self._clock: float | None = None  # like `time`, on a clock that is never set
        self._ports = ports
        self._tally = tally
        self._rise: Tally | None = None
        self._rows = [row for row in range(len(ports)) if tally.present(row)]
        self._places: dict[tuple[int, int], int] | None = None

    @property
    def complete(self) -> bool:
        return not self.failures

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Reading]:
        return (Reading(self, row) for row in self._rows)

    def __getitem__(self, port: NodePort) -> Reading:
        """The reading of that port, which may come from another view of the same fabric."""
        row = self._index().get((port.node.guid, port.number))
        if row is None:
            raise UnknownNodeError(f"there is no reading for {port}")
        return Reading(self, row)

    def troubled(self) -> Counters:
        """Only the readings that have `errors`."""
        tally = self._rise or self._tally
        view = copy(self)
        view._rows = [
            row for row in self._rows if (tally.nonzero(row) | tally.saturated(row)) & _ERROR_MASK
        ]
        view._places = None
        return view

    def since(self, earlier: Counters) -> Counters:
        """The same readings, which now also know their increases, rates and resets."""
        if self._clock is not None and earlier._clock is not None:
            seconds = self._clock - earlier._clock
        else:
            seconds = self.time - earlier.time if self.time and earlier.time else 0
        if seconds < 0:
            raise OptionError("the sweeps are the wrong way round; use later.since(earlier)")
        rows: list[int | None] = list(range(len(self._ports)))
        if self._ports != earlier._ports:
            place = earlier._index().get
            rows = [place((port.node.guid, port.number)) for port in self._ports]
        view = copy(self)
        view._rise, view.seconds = self._tally.minus(earlier._tally, rows), seconds
        return view

    def _only(self, ports: Container[NodePort]) -> Counters:
        view = copy(self)
        view._rows = [row for row in self._rows if self._ports[row] in ports]
        view._places = None
        return view

    def _index(self) -> dict[tuple[int, int], int]:
        if self._places is None:
            ports = self._ports
            self._places = {(ports[row].node.guid, ports[row].number): row for row in self._rows}
        return self._places

    def __repr__(self) -> str:
        partial = f", {len(self.failures)} failures" if self.failures else ""
        return f"<Counters of {len(self)} ports{partial}>"

"""Holding counters to thresholds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pyumad.errors import OptionError
from pyumad.fabric._counters import ERRORS, CounterName, Counters, column_of, names_in
from pyumad.fabric._model import NodePort


@dataclass(frozen=True)
class Finding:
    """A counter that is over its threshold, or is saturated and so may be.

    `amount` is its increase or, with no earlier reading, its value: `is_increase` says which. If it
    `is_saturated` or `was_reset`, the truth is that or more.
    """

    port: NodePort
    counter: CounterName
    amount: int
    threshold: int
    is_increase: bool
    is_saturated: bool
    was_reset: bool

    def to_json(self) -> dict[str, Any]:
        """What `pyumad counters --check --json` lists under "findings"."""
        port, far = self.port.to_json(), self.port.remote
        return port | {"remote": far and far.to_json()} | vars(self) | port


def limits_of(thresholds: Mapping[str, int | None] | None) -> dict[str, int]:
    """The threshold of each counter that has one."""
    if not (thresholds is None or isinstance(thresholds, Mapping)):
        raise OptionError(f'thresholds are a mapping, such as {{"errors": 10}}, not {thresholds!r}')
    named = dict(thresholds or {})
    others = named.pop("errors", 0)
    limits = dict.fromkeys(map(str, ERRORS), others) | named
    for name, limit in limits.items():
        column_of(name)
        if limit is not None and not (isinstance(limit, int) and limit >= 0):
            raise OptionError(f"the threshold of {name} is a whole number or None, not {limit!r}")
    return {name: limit for name, limit in limits.items() if limit is not None}


def findings(
    counters: Counters, thresholds: Mapping[str, int | None] | None = None
) -> list[Finding]:
    """The counters that are above their thresholds; after `since`, that rose by more.

    An error counter that is not named has the threshold of "errors", by default 0. A threshold of
    None leaves a counter out.
    """
    if not isinstance(counters, Counters):
        raise OptionError(f"findings takes the result of counters(), not {counters!r:.80}")
    limits = limits_of(thresholds)
    watched = sum(1 << column_of(name) for name in limits)
    tally, rise = counters._tally, counters._rise
    found = []
    for row in counters._rows:
        saturated = tally.saturated(row)
        compared, reset = (rise.present(row), rise.reset(row)) if rise else (0, 0)
        for name in names_in((tally.nonzero(row) | saturated) & watched):
            column = column_of(name)
            is_saturated, was_reset, is_increase = (
                bool(mask >> column & 1) for mask in (saturated, reset, compared)
            )
            amount = (rise if rise and is_increase else tally).value(row, column) or 0
            if amount > limits[name] or is_saturated:
                port = counters._ports[row]
                found.append(
                    Finding(port, name, amount, limits[name], is_increase, is_saturated, was_reset)
                )
    return found

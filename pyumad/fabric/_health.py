"""Holding counters to thresholds."""

from collections.abc import Mapping
from dataclasses import dataclass

from pyumad.errors import OptionError
from pyumad.fabric._counters import ERRORS, NAMES, Counters, column_of, names_in
from pyumad.fabric._model import NodePort

Thresholds = Mapping[str, int | None]


@dataclass(frozen=True)
class Finding:
    """A counter that is over its threshold, or is saturated and so may be.

    `amount` is its increase, or with no `earlier` reading its value. If it is `saturated` or was
    `reset`, the truth is that or more.
    """

    port: NodePort
    counter: str
    amount: int
    threshold: int
    saturated: bool
    reset: bool
    earlier: bool


def limits_of(thresholds: Thresholds | None) -> dict[str, int]:
    """The threshold of each counter that has one."""
    named = dict(thresholds or {})
    limits = dict.fromkeys(ERRORS, named.pop("errors", 0)) | named
    for name, limit in limits.items():
        column_of(name)
        if limit is not None and not (isinstance(limit, int) and limit >= 0):
            raise OptionError(f"the threshold of {name} is a whole number or None, not {limit!r}")
    return {name: limit for name, limit in limits.items() if limit is not None}


def findings(counters: Counters, thresholds: Thresholds | None = None) -> list[Finding]:
    """The counters that are above their thresholds; after `since`, that rose by more.

    An error counter that is not named has the threshold of "errors", by default 0. A threshold of
    None leaves a counter out.
    """
    limits = limits_of(thresholds)
    watched = sum(1 << NAMES.index(name) for name in limits)
    tally, rise = counters._tally, counters._rise
    found = []
    for row in counters._rows:
        saturated = tally.saturated(row)
        compared, reset = (rise.present(row), rise.reset(row)) if rise else (0, 0)
        for name in names_in((tally.nonzero(row) | saturated) & watched):
            column = column_of(name)
            is_saturated, was_reset, earlier = (
                bool(mask >> column & 1) for mask in (saturated, reset, compared)
            )
            amount = (rise if rise and earlier else tally).value(row, column) or 0
            if amount > limits[name] or is_saturated:
                port = counters._ports[row]
                found.append(
                    Finding(port, name, amount, limits[name], is_saturated, was_reset, earlier)
                )
    return found

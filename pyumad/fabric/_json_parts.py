"""The members that many objects of a snapshot have in common, each after its comma."""

import json
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from pyumad.fabric._model import Link
from pyumad.fabric._text import name_of
from pyumad.wire._link import WIDTH_OF_LANES, LinkSpeed, LinkWidth
from pyumad.wire._values import PhysicalState, PortState


def members(**values: Any) -> str:
    return ", " + json.dumps(values)[1:-1]


@lru_cache(256)
def model(count: int, vendor: int | None, device: int | None, enhanced: bool | None) -> str:
    return members(port_count=count, vendor_id=vendor, device_id=device, enhanced_port0=enhanced)


@lru_cache(256)
def status(
    state: PortState | None,
    physical: PhysicalState | None,
    widths: LinkWidth | None,
    speeds: frozenset[LinkSpeed] | None,
) -> str:
    return members(
        state=name_of(state),
        physical_state=name_of(physical),
        supported_widths=None
        if widths is None
        else [str(w) for w in WIDTH_OF_LANES.values() if w & widths],
        supported_speeds=None if speeds is None else [str(speed) for speed in sorted(speeds)],
    )


@cache
def mode(width: LinkWidth | None, speed: LinkSpeed | None) -> str:
    return members(width=name_of(width), speed=name_of(speed))


def rate(link: Link) -> str:
    return mode(link.width, link.speed) + members(rate=link.rate, degraded=link.degraded)


@cache
def counter_names(key: str, names: tuple[str, ...]) -> Callable[[int], str]:
    """A function from a mask of counters to the member that lists them."""

    @lru_cache(256)
    def listed(mask: int) -> str:
        return members(**{key: [name for bit, name in enumerate(names) if mask >> bit & 1]})

    return listed

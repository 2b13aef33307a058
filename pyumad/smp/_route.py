"""Directed routes."""

from collections.abc import Iterable
from typing import Self

from pyumad.errors import OptionError

MAX_HOPS = 63


class DirectedRoute(bytes):
    """The ports to leave by, node after node. The empty route is this port's own node.

    Text is as the stock tools write it, `"0,1,7"`; the leading 0 is optional.
    """

    __slots__ = ()

    def __new__(cls, ports: str | Iterable[int] = ()) -> Self:
        try:
            if isinstance(ports, str):
                hops = bytes(map(int, ports.replace(",", " ").split()))
            else:
                hops = bytes(iter(ports))
        except ValueError:
            raise OptionError(f"{ports!r} is not a route: give ports, as in 0,1,7") from None
        hops = hops.removeprefix(b"\0")
        if len(hops) > MAX_HOPS or 0 in hops or 255 in hops:
            raise OptionError(f"a route has at most {MAX_HOPS} hops, through ports 1 to 254")
        return super().__new__(cls, hops)

    def then(self, port: int) -> Self:
        """This route, one hop further."""
        return type(self)([0, *self, port])

    def __str__(self) -> str:
        return ",".join(map(str, (0, *self)))

    def __repr__(self) -> str:
        return f"DirectedRoute('{self}')"

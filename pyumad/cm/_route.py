"""The way to a peer: for the CM's messages, in the REQ, and for each side's QP."""

from dataclasses import dataclass
from typing import Any

from pyumad.cm._qp import AddressVector
from pyumad.wire import GID, Address
from pyumad.wire._cm_messages import RequestPath


def subnet_text(prefix: int) -> str:
    return f"{GID.from_parts(prefix, 0)}/64"


@dataclass(frozen=True)
class Hop:
    """One port on the way. A LID means something in its own subnet only; None is unknown."""

    role: str  # "source", "router" or "destination"
    prefix: int
    lid: int | None
    name: str | None

    def to_json(self) -> dict[str, Any]:
        subnet = subnet_text(self.prefix)
        return {"role": self.role, "subnet": subnet, "lid": self.lid, "name": self.name}


@dataclass(frozen=True)
class Route:
    """What a strategy found.

    `passive` is a prediction. Its DLID is 0xFFFF where the peer is left to find its own router, its
    port number is 0, and its path bits suppose that the peer has our LMC.
    """

    strategy: str
    routed: bool
    pkey: int
    mtu: int
    packet_lifetime: int
    messages: Address
    request: RequestPath
    active: AddressVector
    passive: AddressVector
    hops: tuple[Hop, ...]
    alternate: "Route | None" = None

    def to_json(self) -> dict[str, Any]:
        to = self.messages
        messages = {"lid": to.lid, "sl": to.sl, "gid": to.gid and str(to.gid)}
        return vars(self) | {
            "messages": messages | {"traffic_class": to.traffic_class, "flow_label": to.flow_label},
            "request": self.request.to_json(),
            "active": self.active.to_json(),
            "passive": self.passive.to_json(),
            "hops": [hop.to_json() for hop in self.hops],
            "alternate": self.alternate and self.alternate.to_json(),
        }


@dataclass(frozen=True)
class Verdict:
    """What the SAs say of one strategy. `carries_data` is None when they cannot tell."""

    strategy: str
    route: Route | None
    carries_data: bool | None
    reasons: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        route = self.route and self.route.to_json()
        return vars(self) | {"route": route, "reasons": list(self.reasons)}

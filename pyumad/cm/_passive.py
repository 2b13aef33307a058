"""What the passive side makes of a REQ: a path for its QP, or a reason to refuse."""

from typing import Literal, NamedTuple

from pyumad.cm._qp import Leg, filled, passive_vector
from pyumad.errors import PortDownError, RequestError
from pyumad.sa import AsyncSAClient, NoRecordsError
from pyumad.transport import LocalPort
from pyumad.wire import Address
from pyumad.wire._cm_messages import REJ, REQ, RejectReason, RequestPath, TransportType
from pyumad.wire._values import MAX_UNICAST_LID, PERMISSIVE_LID

RouterSource = Literal["packet", "sa"]


def objection(request: REQ, arrival: Address, port: LocalPort) -> REJ | None:
    """The refusal, if no QP of this port could be programmed from the REQ."""
    if request.transport not in (TransportType.RC, TransportType.UC) or request.extended_transport:
        return REJ(reason=RejectReason.INVALID_TRANSPORT_TYPE)
    if request.mtu is None:
        return REJ(reason=RejectReason.INVALID_MTU)
    # Only the port's first GID is known here, but the adapter has checked the one in a GRH.
    ours = arrival.gid_index or request.primary.remote_gid.guid == port.port_guid
    if not ours or port.pkey_index(request.pkey) is None:  # Linux answers so for both
        gid = port.gid.packed if port.gid else b""
        return REJ(reason=RejectReason.INVALID_GID, info=gid, info_length=len(gid))
    return None


class WayBack(NamedTuple):
    """How a listener finds its side of a REQ's paths."""

    sa: AsyncSAClient
    router_from: RouterSource
    ignore_lids: bool

    async def legs(self, request: REQ, arrival: Address) -> list[Leg] | RejectReason:
        """The primary, and the alternate if it can be used."""
        primary = await self._leg(request, request.primary, arrival)
        if isinstance(primary, RejectReason):
            return primary
        # An alternate to another of the adapter's ports is beyond one port's knowledge.
        path = request.alternate
        if not path.local_lid or path.remote_gid != request.primary.remote_gid:
            return [primary]
        alternate = await self._leg(request, path, arrival)
        return [primary] if isinstance(alternate, RejectReason) else [primary, alternate]

    async def _leg(self, request: REQ, path: RequestPath, arrival: Address) -> Leg | RejectReason:
        if self.ignore_lids and not path.subnet_local:
            path = path.replace(local_lid=PERMISSIVE_LID, remote_lid=PERMISSIVE_LID)
        left_to_us = not path.subnet_local and path.local_lid == PERMISSIVE_LID
        if left_to_us and self.router_from == "sa":
            try:
                back = await self.sa.path(
                    sgid=path.remote_gid,
                    dgid=path.local_gid,
                    reversible=True,
                    pkey=request.pkey,
                    traffic_class=path.traffic_class,
                    flow_label=path.flow_label,
                )
            except NoRecordsError:
                return RejectReason.INVALID_GID
            except (RequestError, PortDownError):
                return RejectReason.NO_RESOURCES
            if (back.mtu or 0) < (request.mtu or 0):
                return RejectReason.INVALID_MTU
            path = filled(path, back.dlid, back.slid, back.sl)
        else:
            path = filled(path, arrival.lid, arrival.path_bits, arrival.sl)
        if not 0 < path.local_lid <= MAX_UNICAST_LID:
            return RejectReason.INVALID_LID
        port = self.sa._driver.local
        vector = passive_vector(path, port.port, port.lmc or 0, arrival.gid_index)
        return Leg(vector, max(path.ack_timeout, 1))  # to a QP, 0 means for ever

"""Reading the SA's records."""

from collections.abc import Callable, Coroutine, Iterable
from typing import Any, Concatenate, TypeVar

from pyumad import wire
from pyumad.engine._channel import only
from pyumad.engine._driver import Driver
from pyumad.errors import OptionError, RequestError
from pyumad.sa._connection import Connection
from pyumad.wire import GID, GUID, Mad, Method, PathRecord, Record, Table

R = TypeVar("R", bound=Record)

_HAS_THESE_BITS = 1 << 31  # in the modifier: how PortInfoRecords match a capability mask
# The SA matches these by a rule, or hides them, so a record need not hold the value asked for.
_INEXACT = {"lid", "capability_mask", "capability_mask2", "m_key", "sm_key"}


def _table_of(
    kind: type[R],
) -> Callable[Concatenate["Queries", ...], Coroutine[Any, Any, Table[R]]]:
    async def method(self: "Queries", /, **where: Any) -> Table[R]:
        return await self.table(kind, **where)

    method.__doc__ = f"Every {kind.__name__} whose fields have these values."
    return method


class Queries:
    """Keyword arguments name a record's fields, and become the template and component mask."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._connection = Connection(driver)

    async def get(self, kind: type[R], /, **where: Any) -> R:
        """The one record of that kind with these values."""
        request = self._query(Method.GET, kind, where)
        record: R = only(await self._connection.exchange([request], kind))
        return record

    async def table(self, kind: type[R], /, **where: Any) -> Table[R]:
        """Every record of that kind with these values, in one transfer."""
        request = self._query(Method.GET_TABLE, kind, where)
        table: Table[R] = only(await self._connection.exchange([request], kind, tables=True))
        return _enforce(table, where)

    nodes = _table_of(wire.NodeRecord)
    ports = _table_of(wire.PortInfoRecord)
    switches = _table_of(wire.SwitchInfoRecord)
    links = _table_of(wire.LinkRecord)
    paths = _table_of(wire.PathRecord)
    managers = _table_of(wire.SMInfoRecord)
    guids = _table_of(wire.GUIDInfoRecord)
    pkeys = _table_of(wire.PKeyTableRecord)
    sl2vl = _table_of(wire.SL2VLTableRecord)
    vl_arbitration = _table_of(wire.VLArbitrationTableRecord)
    linear_forwarding = _table_of(wire.LinearForwardingTableRecord)
    multicast_forwarding = _table_of(wire.MulticastForwardingTableRecord)
    multicast_members = _table_of(wire.MCMemberRecord)
    services = _table_of(wire.ServiceRecord)
    subscriptions = _table_of(wire.InformInfoRecord)

    async def path(self, /, **where: Any) -> PathRecord:
        """One path to `dgid` or `dlid`: from this port, unless `sgid` or `slid` is given."""
        if where.get("dgid") is None and where.get("dlid") is None:
            raise OptionError("a path needs a destination: give dgid or dlid")
        return await self.get(PathRecord, **self._from_here(where))

    async def path_many(
        self, destinations: Iterable[int | GID | str], /, **where: Any
    ) -> list[PathRecord | RequestError]:
        """The path to each LID or GID, or the error, in order. A window of queries runs at once."""
        template, mask = PathRecord.query(**self._from_here(where))
        request = self._connection.request
        by_lid, by_gid = mask | PathRecord.mask("dlid"), mask | PathRecord.mask("dgid")
        destinations = list(destinations)
        if any(isinstance(end, GUID) for end in destinations):
            raise OptionError("a path leads to a LID or a GID; make a GUID one with GID.from_parts")
        requests = [
            request(Method.GET, template.replace(dlid=end), by_lid)
            if isinstance(end, int)
            else request(Method.GET, template.replace(dgid=end), by_gid)
            for end in destinations
        ]
        return await self._connection.exchange(requests, PathRecord)

    def _from_here(self, where: dict[str, Any]) -> dict[str, Any]:
        if where.get("sgid") is not None or where.get("slid") is not None:
            return where
        port = self._connection.local()
        # By GID as Linux does, since with an LMC that leaves the SA free to choose the SLID.
        by_gid = port.gid is not None and where.get("dlid") is None
        return where | ({"sgid": port.gid} if by_gid else {"slid": port.lid})

    def _query(self, method: Method, kind: type[Record], where: dict[str, Any]) -> Mad:
        template, mask = kind.query(**where)
        by_bits = kind is wire.PortInfoRecord and mask & kind.mask("capability_mask")
        return self._connection.request(method, template, mask, _HAS_THESE_BITS if by_bits else 0)


def _enforce(table: Table[R], where: dict[str, Any]) -> Table[R]:
    """Drop what does not match: OpenSM quietly ignores most fields of an embedded attribute."""
    kind = table.kind
    embedded = [base for base in kind.__bases__ if issubclass(base, Record) and base.ATTRIBUTE]
    names = [
        name
        for name, value in where.items()
        if value is not None and name not in _INEXACT and any(name in b.FIELDS for b in embedded)
    ]
    if not names:
        return table
    template = kind(**{name: where[name] for name in names})
    kept = [row for row in table if all(getattr(row, n) == getattr(template, n) for n in names)]
    return table if len(kept) == len(table) else Table(kind, b"".join(kept))

"""Reading the SA's records."""

from collections.abc import Iterable
from typing import Any, TypeVar

from pyumad import wire
from pyumad.engine._channel import only
from pyumad.engine._driver import Driver
from pyumad.errors import OptionError
from pyumad.sa._connection import Connection
from pyumad.wire import Mad, Method, Record, Table
from pyumad.wire._sa_records import SA_RECORDS
from pyumad.wire._smp_attributes import SMP_ATTRIBUTES

R = TypeVar("R", bound=Record)

_HAS_THESE_BITS = 1 << 31  # in the modifier: how PortInfoRecords match a capability mask
# The SA matches these by a rule, or hides them, so a record need not hold the value asked for.
_INEXACT = {"lid", "capability_mask", "capability_mask2", "m_key", "sm_key"}
# An SMP attribute's number means something else to the SA, which has it inside one of its records.
_HOLDERS = {base: kind for kind in SA_RECORDS for base in kind.__bases__ if base in SMP_ATTRIBUTES}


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

    async def info(self) -> wire.ClassPortInfo:
        """What the SA can do, and how soon it promises to answer."""
        return await self.get(wire.ClassPortInfo)

    async def nodes(self, /, **where: Any) -> Table[wire.NodeRecord]:
        """The switches, and each port of a host or router.

        A `description` that no node has exactly is looked for in any case, then as a host name.
        """
        text = where.get("description")
        if not isinstance(text, str):
            return await self.table(wire.NodeRecord, **where)
        raw = text.encode(errors="replace")
        if len(raw) <= wire.NodeDescription.SIZE and (
            exact := await self.table(wire.NodeRecord, **where | {"description": raw})
        ):
            return exact
        others = await self.table(wire.NodeRecord, **where | {"description": None})
        return Table(wire.NodeRecord, b"".join(described(text, others)))

    async def ports(self, /, **where: Any) -> Table[wire.PortInfoRecord]:
        """The state and settings of each port, with a switch's external ports."""
        return await self.table(wire.PortInfoRecord, **where)

    async def switches(self, /, **where: Any) -> Table[wire.SwitchInfoRecord]:
        """Each switch's table sizes and settings."""
        return await self.table(wire.SwitchInfoRecord, **where)

    async def links(self, /, **where: Any) -> Table[wire.LinkRecord]:
        """The cables, each once from either end."""
        return await self.table(wire.LinkRecord, **where)

    async def paths(self, /, **where: Any) -> Table[wire.PathRecord]:
        """The paths between ports. Name an end, or it is every pair in the subnet."""
        return await self.table(wire.PathRecord, **where)

    async def managers(self, /, **where: Any) -> Table[wire.SMInfoRecord]:
        """The subnet managers, master and standby."""
        return await self.table(wire.SMInfoRecord, **where)

    async def guids(self, /, **where: Any) -> Table[wire.GUIDInfoRecord]:
        """Each port's own GUID and its aliases, in blocks of 8."""
        return await self.table(wire.GUIDInfoRecord, **where)

    async def pkeys(self, /, **where: Any) -> Table[wire.PKeyTableRecord]:
        """The partitions that each port is in. This needs the SM_Key."""
        return await self.table(wire.PKeyTableRecord, **where)

    async def sl2vl(self, /, **where: Any) -> Table[wire.SL2VLTableRecord]:
        """The virtual lane for each service level, at each port."""
        return await self.table(wire.SL2VLTableRecord, **where)

    async def vl_arbitration(self, /, **where: Any) -> Table[wire.VLArbitrationTableRecord]:
        """How each port shares its link between virtual lanes."""
        return await self.table(wire.VLArbitrationTableRecord, **where)

    async def linear_forwarding(self, /, **where: Any) -> Table[wire.LinearForwardingTableRecord]:
        """Each switch's unicast routes, in blocks of 64 LIDs."""
        return await self.table(wire.LinearForwardingTableRecord, **where)

    async def multicast_forwarding(
        self, /, **where: Any
    ) -> Table[wire.MulticastForwardingTableRecord]:
        """Each switch's multicast routes, in blocks of 32 MLIDs."""
        return await self.table(wire.MulticastForwardingTableRecord, **where)

    async def multicast_members(self, /, **where: Any) -> Table[wire.MCMemberRecord]:
        """The multicast groups or, with the SM_Key, each of their members."""
        return await self.table(wire.MCMemberRecord, **where)

    async def services(self, /, **where: Any) -> Table[wire.ServiceRecord]:
        """The services that ports have registered."""
        return await self.table(wire.ServiceRecord, **where)

    async def subscriptions(self, /, **where: Any) -> Table[wire.InformInfoRecord]:
        """Which ports have subscribed to which events."""
        return await self.table(wire.InformInfoRecord, **where)

    def _query(self, method: Method, kind: type[Record], where: dict[str, Any]) -> Mad:
        if not (isinstance(kind, type) and issubclass(kind, Record) and kind.ATTRIBUTE):
            raise OptionError(f"give a class of record, such as wire.NodeRecord, not {kind!r}")
        if record := _HOLDERS.get(kind):
            raise OptionError(f"{kind.__name__} is an SMP's: ask the SA for {record.__name__}")
        template, mask = kind.query(**where)
        by_bits = kind is wire.PortInfoRecord and mask & kind.mask("capability_mask")
        return self._connection.request(method, template, mask, _HAS_THESE_BITS if by_bits else 0)


def described(text: str, nodes: Iterable[wire.NodeRecord]) -> list[wire.NodeRecord]:
    wanted = text.strip().casefold()
    folded = [(node.description.strip().casefold(), node) for node in nodes]
    return [node for name, node in folded if name == wanted] or [
        node for name, node in folded if name.split(maxsplit=1)[:1] == [wanted]
    ]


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

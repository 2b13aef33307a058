"""Services that this port offers, kept registered with the SA."""

import math
from contextlib import suppress
from typing import Any

from pyumad.engine._front import blocking
from pyumad.errors import ClosedError, OptionError
from pyumad.sa._connection import Connection
from pyumad.sa._errors import InvalidRequestError, NoRecordsError, SAError
from pyumad.sa._keeper import AsyncHandle, Handle, Holding, Keeper
from pyumad.wire import Method, ServiceRecord

FOR_EVER = 0xFFFFFFFF
_RENEWALS = 3  # in each lease, so that two in a row may fail
SHORTEST_LEASE = 2  # OpenSM counts whole seconds, so a lease of 1 may end at once
_IDENTITY = ("service_id", "gid", "pkey")
_CONTENT = ("name", "lease", "service_key", "data8", "data16", "data32", "data64")


class Services:
    """The services of one open port, by ID and P_Key."""

    def __init__(self, keeper: Keeper, connection: Connection) -> None:
        self.keeper = keeper
        self.connection = connection
        self.offers: dict[tuple[int, int], Offer] = {}

    async def register(self, service_id: int, pkey: int, content: dict[str, Any]) -> "AsyncService":
        blank = ServiceRecord(service_id=service_id, pkey=pkey, gid=self.connection.gid())
        record = _changed(blank, content)
        await self._make_way(service_id, pkey)
        self.keeper.check()
        offer = self.offers[service_id, pkey] = Offer(self, record)
        self.keeper.add(offer)
        try:
            async with offer.lock:
                await offer.publish(record)
        except BaseException:
            offer.abandon()
            self.keeper.review(offer)
            raise
        return AsyncService(offer)

    async def delete(self, service_id: int, pkey: int) -> None:
        await self._make_way(service_id, pkey)
        record = ServiceRecord(service_id=service_id, pkey=pkey, gid=self.connection.gid())
        await self.ask(Method.GET, record)  # after a lost answer, Delete cannot tell if it existed
        await self.withdraw(record)

    async def withdraw(self, record: ServiceRecord) -> None:
        with suppress(NoRecordsError):
            await self.ask(Method.DELETE, record)

    async def ask(self, method: Method, record: ServiceRecord) -> ServiceRecord:
        names = _IDENTITY if method is Method.GET else _IDENTITY + _CONTENT
        return await self.connection.ask(method, record, record.mask(*names))

    async def _make_way(self, service_id: int, pkey: int) -> None:
        """End an earlier offer that is still being withdrawn, or refuse if it is wanted."""
        while offer := self.offers.get((service_id, pkey)):
            if offer.wanted:
                raise OptionError(f"{offer} is registered on this open port; renew or close it")
            async with offer.lock:
                offer.sent = False
            self.keeper.review(offer)


def _changed(record: ServiceRecord, content: dict[str, Any]) -> ServiceRecord:
    if unknown := content.keys() - _CONTENT:
        raise OptionError(f"cannot set a service's {min(unknown)}; give {', '.join(_CONTENT)}")
    if content.get("lease", 0) is None:
        content = content | {"lease": FOR_EVER}
    record = record.replace(**content)
    if record.lease < SHORTEST_LEASE:
        raise OptionError(f"a lease is at least {SHORTEST_LEASE} seconds, or None for ever")
    return record


class Offer(Holding):
    def __init__(self, services: Services, record: ServiceRecord) -> None:
        super().__init__(services.keeper)
        self._services = services
        self._key = record.service_id, record.pkey
        self.record = record
        self.wanted = True
        self.sent = False  # so the SA may hold it
        self._lost = False  # and not yet known to be back

    @property
    def idle(self) -> bool:
        return not (self.wanted or self.sent)

    async def publish(self, record: ServiceRecord) -> None:
        record = record.replace(gid=self._services.connection.gid())
        before, self.sent = self.sent, True
        try:
            await self._services.ask(Method.SET, record)
        except SAError as error:
            self.sent = before
            local = self.keeper.driver.refresh()
            if isinstance(error, InvalidRequestError) and local.pkey_index(record.pkey) is None:
                cause = f"{local} is not in partition {record.pkey:#06x}"
                raise error._explained(f"cannot register {self}: {cause}") from None
            raise
        self.record = record
        self.period = math.inf if record.lease == FOR_EVER else record.lease / _RENEWALS
        self.keeper.add(self)

    async def settle(self) -> None:
        if not self.wanted:
            await self._services.withdraw(self.record)
            self.sent = False
            return
        try:
            await self._services.ask(Method.GET, self.record)
        except NoRecordsError:
            self._lost = True
        if self._lost or self.record.lease != FOR_EVER:
            await self.publish(self.record)
        self.restorations += self._lost
        self._lost = False

    def abandon(self) -> None:
        self.wanted = False

    def retire(self) -> None:
        if self._services.offers.get(self._key) is self:
            del self._services.offers[self._key]

    def __str__(self) -> str:
        return f"service {self.record.service_id:#x}"


class AsyncService(AsyncHandle[Offer]):
    """A registered service. Its lease is renewed, and it is registered again with a new SM."""

    @property
    def record(self) -> ServiceRecord:
        """What is registered."""
        return self._holding.record

    async def renew(self, /, **changes: Any) -> None:
        """Start the lease again now, with any new name, lease, key or data."""
        offer = self._holding
        async with offer.lock:
            if not offer.wanted:
                raise ClosedError(f"{offer} has been closed; register it again")
            await offer.publish(_changed(offer.record, changes))

    async def keep(self) -> None:
        """Let go of it but leave it registered, until its lease ends or the SM changes."""
        offer = self._holding
        async with offer.lock:
            if offer.wanted:
                offer.wanted = offer.sent = False
        offer.keeper.review(offer)

    async def close(self) -> None:
        """Remove it from the SA."""
        if self._holding.wanted:
            self._holding.abandon()
            await self._settle()

    def __repr__(self) -> str:
        state = "" if self._holding.wanted else ", closed"
        return f"<AsyncService {self.record.service_id:#x} {self.record.name!r}{state}>"


class Service(Handle[AsyncService]):
    """A registered service. Its lease is renewed, and it is registered again with a new SM."""

    @property
    def record(self) -> ServiceRecord:
        """What is registered."""
        return self._core.record

    renew = blocking(AsyncService.renew)
    keep = blocking(AsyncService.keep)

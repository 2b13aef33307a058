"""Making what one port holds at the SA agree with the configuration.

The library keeps each thing through changes of SM once it has it. This gets it in the first place,
lets it go, and writes it down before asking for it.
"""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any

from pyumad._port import AsyncPort
from pyumad.agent._config import Config, Entry, Events, Group, Service
from pyumad.agent._hosts import log
from pyumad.agent._ledger import Held, Ledger
from pyumad.errors import Error, MethodOwnedError, PortDownError
from pyumad.multicast import AsyncMembership, Policy
from pyumad.multicast._mgid import is_ipoib
from pyumad.sa import (
    AsyncService,
    AsyncSubscription,
    NoRecordsError,
    SAUnavailableError,
    Trap,
)
from pyumad.sa._keeper import AsyncHandle

_NO_SA = (SAUnavailableError, PortDownError)


class Holder:
    def __init__(self, port: AsyncPort, ledger: Ledger) -> None:
        self._port = port
        self._ledger = ledger
        self._legacy = ledger.held  # what an earlier agent left, until it is ours or is gone
        self._policy = Policy()
        self._handles: dict[Entry, AsyncHandle[Any]] = {}
        self._outgoing: dict[object, AsyncHandle[Any]] = {}  # closed after their successors come
        self._restorations: dict[Entry, int] = {}
        self._failures: dict[object, type[Error]] = {}
        self._listeners: set[asyncio.Task[None]] = set()

    def __str__(self) -> str:
        return str(self._port._driver.local)

    @property
    def sound(self) -> int:
        """How many entries are held, and were at the SA when it was last asked."""
        return sum(handle.error is None for handle in self._handles.values())

    async def apply(self, config: Config) -> bool:
        """Get what is missing, then let go of the rest. True if nothing is left to do.

        In that order, so that a group which stays is never left, nor deleted by the SA.
        """
        wanted = dict.fromkeys(config.entries)
        stale = config.policy != self._policy
        self._policy = config.policy
        for entry in list(self._handles):
            if entry not in wanted or (stale and isinstance(entry, Group)):
                handle = self._handles.pop(entry)
                self._outgoing[entry.key if isinstance(entry, Service) else handle] = handle
                del self._restorations[entry]
        self._failures = {k: v for k, v in self._failures.items() if k in wanted or k is None}
        await self._port.sa.verify_every(config.verify_interval)
        try:
            await self._inherit()
            missing = [entry for entry in wanted if entry not in self._handles]
            self.record(await self._intent(missing))
            for entry in missing:
                await self._acquire(entry)
            await self._release()
        except Error as error:
            self._note(None, "cannot settle with the SA", error)
            return False
        finally:
            self.record()
        self._failures.pop(None, None)
        return len(self._handles) == len(wanted)

    def review(self) -> None:
        """Take note of what the library has done meanwhile."""
        for entry, handle in self._handles.items():
            if self._restorations[entry] < handle.restorations:
                self._restorations[entry] = handle.restorations
                log.info("%s: the SA had lost %s; it is restored", self, entry)
        self.record()

    def record(self, intended: Held | None = None) -> None:
        """The library's own account counts, as it includes requests that got no answer."""
        sa = self._port.sa
        held = Held(self._port.multicast._owned(), sa._offered(), sa._subscribed())
        groups_left, services_left, events_left = self._legacy
        self._legacy = Held(
            groups_left, services_left - held.services, events_left and not held.events
        )
        self._ledger.write(held.plus(self._legacy).plus(intended or Held()))

    @property
    def listeners(self) -> list[asyncio.Task[None]]:
        return list(self._listeners)

    async def _inherit(self) -> None:
        """Take over the last agent's groups as they are. Closing these drops what is not wanted."""
        multicast, left = self._port.multicast, dict(self._legacy.groups)
        self._legacy = self._legacy._replace(groups=left)
        for mgid in list(left):
            if state := left[mgid] & await multicast.held(mgid):
                member = await multicast.join(mgid, state=state, adopt=True, force_leave=True)
                self._outgoing[member] = member
                log.info("%s: reclaimed group %s", self, mgid)
            del left[mgid]

    async def _intent(self, entries: list[Entry]) -> Held:
        """What getting these would add, and the agent would later have to give up."""
        groups = {
            entry.mgid: new
            for entry in entries
            if isinstance(entry, Group)
            and (entry.force_leave or not is_ipoib(entry.mgid))
            and (new := entry.state & ~await self._port.multicast.held(entry.mgid))
        }
        services = frozenset(entry.key for entry in entries if isinstance(entry, Service))
        return Held(groups, services, any(isinstance(entry, Events) for entry in entries))

    async def _acquire(self, entry: Entry) -> None:
        try:
            handle = await self._getting(entry)
        except _NO_SA:
            raise  # the rest would wait as long
        except Error as error:
            self._note(entry, f"cannot have {entry} yet", error)
        else:
            self._handles[entry], self._restorations[entry] = handle, handle.restorations
            self._failures.pop(entry, None)

    def _getting(self, entry: Entry) -> Awaitable[AsyncHandle[Any]]:
        if isinstance(entry, Group):
            return self._join(entry)
        return self._offer(entry) if isinstance(entry, Service) else self._subscribe(entry)

    async def _join(self, group: Group) -> AsyncMembership:
        member = await self._port.multicast.join(
            group.mgid,
            state=group.state,
            create=group.create,
            policy=self._policy,
            fit=group.fit,
            force_leave=group.force_leave,
            **dict(group.values),
        )
        log.info("%s: in %s as %s, with MLID %#06x", self, group, group.state, member.mlid)
        return member

    async def _offer(self, service: Service) -> AsyncService:
        if isinstance(old := self._outgoing.get(service.key), AsyncService):
            await old.renew(**service.content)
            del self._outgoing[service.key]
            log.info("%s: changed %s", self, service)
            return old
        sa = self._port.sa
        new = await sa.register_service(service.service_id, pkey=service.pkey, **service.content)
        log.info("%s: registered %s, %s", self, service, service.name)
        return new

    async def _subscribe(self, events: Events) -> AsyncSubscription:
        subscription = await self._port.sa.subscribe(events.traps)
        listener = asyncio.create_task(self._listen(subscription))
        self._listeners.add(listener)
        listener.add_done_callback(self._listeners.discard)
        log.info("%s: logging events", self)
        return subscription

    async def _listen(self, subscription: AsyncSubscription) -> None:
        dropped = 0
        with suppress(Error):  # the port has gone
            async for event in subscription:
                if dropped < (dropped := subscription.dropped):
                    log.warning("%s: %d events so far came too fast to be logged", self, dropped)
                log.info("%s: event: %s", self, event)

    async def _release(self) -> None:
        sa = self._port.sa
        while self._outgoing:
            await (handle := self._outgoing.popitem()[1]).close()
            if isinstance(handle.error, _NO_SA):
                raise handle.error
        self.record()  # which strikes from the legacy what is ours by now
        for number, pkey in self._legacy.services:
            with suppress(NoRecordsError):
                await sa.delete_service(number, pkey=pkey)
                log.info("%s: withdrew the last agent's service %#x", self, number)
        if self._legacy.events:
            with suppress(MethodOwnedError):  # whoever subscribes clears what was left
                await (await sa.subscribe(Trap.GID_IN_SERVICE)).close()
        self._legacy = Held()

    def _note(self, subject: object, what: str, error: Error) -> None:
        """Log a failure once for as long as it lasts. That of the port itself ends the agent."""
        self._port._driver.refresh()
        if self._failures.get(subject) is not type(error):
            log.warning("%s: %s, and will keep trying: %s", self, what, error)
        self._failures[subject] = type(error)

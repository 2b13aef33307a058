"""One group as one open port uses it: who wants which JoinState bits, and which are ours to drop.

The SA keeps bits for each port, not counts for each process. So a bit that the port held before we
asked for it belongs to another process or to the kernel, and is left alone.
"""

from contextlib import suppress
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from pyumad.errors import Error, RequestError
from pyumad.multicast import _mgid, _rules
from pyumad.multicast._desk import Desk
from pyumad.multicast._diagnosis import diagnose
from pyumad.multicast._errors import ForbiddenError, NoGroupError, PortLimitError
from pyumad.multicast._rules import NO_STATE, Request
from pyumad.multicast._wish import Wish
from pyumad.sa import SAError
from pyumad.sa._keeper import Holding
from pyumad.wire import GID, JoinState, MCMemberRecord

_KEPT_FIELDS = (*_rules.SHARED_FIELDS, *_rules.SCALES, "scope")


class Claim(NamedTuple):
    wish: Wish
    leaves: bool  # whether the bits that are joined for it are ever given up


class Group(Holding):
    def __init__(self, desk: Desk, known: dict[GID, "Group"], mgid: GID) -> None:
        super().__init__(desk.sa._keeper)
        self._desk = desk
        self._known = known
        self.mgid = mgid
        self.record = MCMemberRecord(mgid=mgid)  # as last seen, with the bits that the port holds
        self.claims: list[Claim] = []
        self.joining = 0
        self.owned = NO_STATE
        self._superseded = False  # a new SM has assigned its MGID to another group of ours
        self._counted = False  # a restoration, since the last look

    @property
    def wanted(self) -> JoinState:
        return reduce(or_, (claim.wish.state for claim in self.claims), NO_STATE)

    @property
    def idle(self) -> bool:
        return not (self.claims or self.joining or self.owned)

    async def add(self, claim: Claim, *, adopt: bool) -> None:
        """Join for one more caller. The caller holds `lock`."""
        wish = claim.wish
        if self.mgid == _mgid.UNASSIGNED:
            await self._create_assigned(claim)
        else:
            await self._look()
            await self._join(claim)
        try:
            wish.check(self.record)  # it may have been created since we looked
        except Error:
            with suppress(RequestError):
                await self._drop_surplus()
            raise
        self.claims.append(claim)
        if adopt and claim.leaves:
            self.owned |= wish.state

    async def settle(self) -> None:
        await self._look()
        await self._drop_surplus()
        # Full members first, since only they can bring the group back.
        claims = sorted(self.claims, key=lambda claim: not claim.wish.state & _rules.FULL_STATES)
        refusals = []
        for claim in claims:
            if claim in self.claims and claim.wish.state not in self.record.join_state:
                try:
                    await self._restore(claim)
                except (SAError, ForbiddenError) as refusal:  # the next may ask for less
                    refusals.append(refusal)
        if refusals:
            raise refusals[0]

    def abandon(self) -> None:
        self.claims.clear()

    def retire(self) -> None:
        if self._known.get(self.mgid) is self:
            del self._known[self.mgid]

    def __str__(self) -> str:
        return f"the membership of {self.mgid}"

    async def _look(self) -> None:
        found = None
        if not self._superseded:
            found = await self._desk.membership(self.mgid, self.record.join_state)
        self._counted = False
        self._see(found or self.record.replace(join_state=NO_STATE))
        self.owned &= self.record.join_state

    def _see(self, record: MCMemberRecord) -> None:
        """A restoration shows in the record, whoever joined again and whether or not we heard."""
        before, self.record = self.record, record
        unbroken = before.join_state if before.mlid == record.mlid else NO_STATE
        if self.wanted & record.join_state & ~unbroken and not self._counted:
            self._counted = True
            self.restorations += 1

    async def _drop_surplus(self) -> None:
        surplus = self.owned & ~self.wanted
        if _rules.strands(self.record.join_state, surplus):
            surplus &= ~JoinState.FULL_MEMBER  # it goes later, together with the other
        if surplus:
            left = await self._desk.leave(self.mgid, surplus)
            self.record = self.record.replace(join_state=left)
            self.owned &= left

    async def _join(self, claim: Claim) -> None:
        """Other ports may create or delete the group meanwhile, so each way falls to the other."""
        wish, desk = claim.wish, self._desk
        group = self.record if self.record.join_state else await desk.group(self.mgid)
        if group is None and wish.create:
            try:
                return await self._create(claim)
            except SAError:
                group = await desk.group(self.mgid)
                if group is None:
                    raise
        if group is not None:
            wish.check(group, sa_to_come=True)
        try:
            await self._set(claim, desk.member(self.mgid, wish.state, **wish.conditions))
        except NoGroupError:
            if not wish.create:
                raise
            await self._create(claim)

    async def _create(self, claim: Claim) -> None:
        await self._set(claim, await self._creation(claim.wish))

    async def _creation(self, wish: Wish) -> Request:
        desk = self._desk
        wish.check_creation()
        capacity = await desk.capacity(wish.fit) if wish.needs_capacity else None
        ipoib = _mgid.is_ipoib(wish.mgid)
        broadcast = await desk.group(_mgid.broadcast_of(wish.mgid)) if ipoib else None
        return desk.member(wish.mgid, wish.state, **wish.creation(capacity, broadcast))

    async def _create_assigned(self, claim: Claim) -> None:
        """Each try of this request creates a group, so a lost answer leaves one behind."""
        desk, driver = self._desk, self.keeper.driver
        request = await self._creation(claim.wish)
        like_it = Request(request.record, request.mask & ~MCMemberRecord.mask("mgid"))
        before = set((await desk.groups(like_it)).column("mgid"))
        started = driver.now()
        await self._set(claim, request)
        self.mgid, self._superseded = self._move_to(self.record.mgid), False
        if claim.leaves:
            self.owned = claim.wish.state
        if driver.now() - started > driver.options.timeout / 2:
            for mgid in (await desk.groups(like_it)).column("mgid"):
                stray = mgid not in before and mgid not in self._known
                if stray and _mgid.signature(mgid) == _mgid.ASSIGNED:
                    await desk.leave(mgid, claim.wish.state)

    def _move_to(self, mgid: GID) -> GID:
        self.retire()
        if other := self._known.get(mgid):
            other._superseded = True
        self._known[mgid] = self
        return mgid

    async def _restore(self, claim: Claim) -> None:
        wish, desk = claim.wish, self._desk
        group = None if self._superseded else await desk.group(self.mgid)
        if exists := group is not None:
            wish.check(group)
        if not exists and wish.mgid == _mgid.UNASSIGNED and _mgid.creation_fault(self.mgid):
            await self._create_assigned(claim)
        elif exists or not self._may_recreate(wish):
            await self._join(claim)
        else:
            values: dict[str, Any] = {name: getattr(self.record, name) for name in _KEPT_FIELDS}
            template, mask = desk.member(self.mgid, wish.state, **values)
            try:  # OpenSM grants the MLID if it is free
                await self._set(claim, Request(template.replace(mlid=self.record.mlid), mask))
            except PortLimitError:  # the link has come back slower
                if not wish.create:
                    raise
                await self._create(claim)

    def _may_recreate(self, wish: Wish) -> bool:
        """A full member kept the group alive, so it brings it back, unless it is IPoIB's."""
        full = bool(wish.state & _rules.FULL_STATES)
        return full and wish.terms.create and not _mgid.is_ipoib(self.mgid)

    async def _set(self, claim: Claim, request: Request) -> None:
        before = self.owned
        if claim.leaves and request.record.mgid != _mgid.UNASSIGNED:
            self.owned |= claim.wish.state & ~self.record.join_state  # even if no answer comes
        try:
            self._see(await self._desk.join(request))
        except SAError as refusal:
            self.owned = before
            raise await diagnose(self._desk, claim.wish, request, refusal) from None

"""Giving each SMP the M_Key of the port that it will reach.

Keys are kept by port GUID, and an SMP is addressed by LID or route. A NodeInfo joins the two, but
from protection level 2 even that needs the key. So the port is first predicted, from OpenSM's list
of neighbors or from the SA, and only where both fail are keys tried in turn: each wrong one counts
as a violation on the node, and sends the SM a trap.
"""

import math
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from pyumad.engine._channel import Channel
from pyumad.engine._driver import Driver
from pyumad.engine._wording import Wording
from pyumad.errors import NoAnswerError, PortDownError, RequestError
from pyumad.smp._m_keys import MKeys, Neighbors
from pyumad.smp._requests import build
from pyumad.smp._route import DirectedRoute
from pyumad.transport._registration import Registration
from pyumad.wire import DirectedSMP, Mad, ManagementClass, Method, NodeInfo, Record, SMPHeader
from pyumad.wire._mad import Outcome

MOST_GUESSES = 8
_SA_LIFETIME = 60  # seconds
_LMCS = range(8)
_KEY_OFFSET = SMPHeader.field("m_key").offset // 8

Target = int | DirectedRoute
SATable = Callable[[type[Any]], Awaitable[Iterable[Any]]]


class Keyring:
    """What one open port knows of whose key each target needs."""

    def __init__(self, driver: Driver, keys: MKeys, sa_table: SATable) -> None:
        self.known: dict[Target, int] = {}  # the key for each target that has said who it is
        self._driver, self._keys, self._sa_table = driver, keys, sa_table
        self._owners: dict[int, int] = {}  # from the SA: the port GUID of each base LID
        self._neighbors: Neighbors = {}
        self._sa_expires = -math.inf
        uses = Counter(filter(None, keys.values()))
        # Among thousands, one port's own key is no better a guess than the next's.
        few = len(uses) <= MOST_GUESSES
        likely = [key for key, count in uses.most_common(MOST_GUESSES) if few or count > 1]
        self._guesses = list(dict.fromkeys(filter(None, [keys.default, *likely]))) or [0]

    async def keys_for(
        self, channel: Channel, targets: list[Target], timeout: float | None
    ) -> dict[Target, int]:
        """The key for each target. One that answers to none is left out."""
        found = {target: self.known[target] for target in targets if target in self.known}
        strangers = [target for target in dict.fromkeys(targets) if target not in found]
        if any(self._follow(target, self._keys.neighbors) is None for target in strangers):
            await self._consult_sa()
        choices = {target: self._choices(target) for target in strangers}
        # The likeliest goes alone, to spare the node; the rest together, so dead nodes cost little.
        for turn in slice(1), slice(1, None):
            tries = [(t, key) for t in strangers if t not in found for key in choices[t][turn]]
            if not tries:
                break
            places, keys = zip(*tries, strict=True)
            probes, _ = build(Method.GET, NodeInfo.ATTRIBUTE, places, 0, keys)
            ends = await Channel.exchange(channel, probes, NodeInfo, overlap=True, timeout=timeout)
            for (target, key), end in zip(reversed(tries), reversed(ends), strict=True):
                if isinstance(end, NodeInfo):
                    found[target] = self.known[target] = self._keys.get(end.port_guid, key)
                elif not isinstance(end, NoAnswerError):
                    found.setdefault(target, key)  # the request itself will fail, in its own words
        return found

    def _choices(self, target: Target) -> list[int]:
        if isinstance(target, int):
            bases = (target >> lmc << lmc for lmc in _LMCS)
            guid = next(filter(None, map(self._owners.get, bases)), None)
        else:
            guid = self._follow(target, self._keys.neighbors)
            guid = guid or self._follow(target, self._neighbors)
        return self._guesses if guid is None else [self._keys.get(guid, self._keys.default)]

    def _follow(self, target: Target, neighbors: Neighbors) -> int | None:
        if isinstance(target, int):
            return None
        guid: int | None = self._driver.local.port_guid
        for number in target:
            guid = neighbors.get((guid or 0, number))
        return guid

    async def _consult_sa(self) -> None:
        from pyumad.wire import LinkRecord, NodeRecord

        if self._driver.now() < self._sa_expires:
            return
        try:
            owners = {node.lid: node.port_guid for node in await self._sa_table(NodeRecord)}
            self._owners = owners
            self._neighbors = {
                (owners[link.from_lid], link.from_port): owners[link.to_lid]
                for link in await self._sa_table(LinkRecord)
                if link.from_lid in owners and link.to_lid in owners
            }
        except (RequestError, PortDownError):
            pass  # directed routes are for when there is no SM, too
        self._sa_expires = self._driver.now() + _SA_LIFETIME


class KeyedChannel(Channel):
    """A channel that writes the keys into its requests."""

    def __init__(
        self, driver: Driver, registration: Registration, wording: Wording, keyring: Keyring
    ) -> None:
        super().__init__(driver, registration, wording)
        self._keyring = keyring

    async def exchange(
        self, requests: list[Mad], kind: type[Record] | None = None, **options: Any
    ) -> list[Any]:
        targets = list(map(_target, requests))
        keys = await self._keyring.keys_for(self, targets, options.get("timeout"))
        sent = []
        for request, target in zip(requests, targets, strict=True):
            if target in keys:
                request.write(_KEY_OFFSET, keys[target].to_bytes(8))
                sent.append(request)
        ends = iter(await super().exchange(sent, kind, **options))
        results = [
            next(ends) if target in keys else self.error(mad, mad._report(Outcome.TIMED_OUT), kind)
            for mad, target in zip(requests, targets, strict=True)
        ]
        for target, result in zip(targets, results, strict=True):
            if isinstance(result, NoAnswerError):  # another node may be there now
                self._keyring.known.pop(target, None)
        return results


def _target(request: Mad) -> Target:
    if request.header.management_class == ManagementClass.SMP:
        return request.address.lid
    smp = request.view(DirectedSMP)
    return DirectedRoute(smp.initial_path[1 : smp.hop_count + 1])

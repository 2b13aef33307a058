"""Minimum-hop forwarding tables, worked out an entry at a time as frames need them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property

from pyumad.sim._hardware import NO_ROUTE, Node, Port, Switch


class Routing:
    """The routes of one subnet as it was when this was made: later faults do not change them."""

    def __init__(self, nodes: Iterable[Node], ports_by_lid: Mapping[int, Port]) -> None:
        switches = [node for node in nodes if node.is_switch]
        self._index = index = {switch: number for number, switch in enumerate(switches)}
        self._links = [
            [
                (port.number, index[port.peer.node])
                for port in switch.ports.values()
                if port.peer and port.peer.node in index
            ]
            for switch in switches
        ]
        # For each LID, the last switch on the way there and the port to leave that one by.
        self._homes: dict[int, tuple[int, int]] = {}
        for lid, port in ports_by_lid.items():
            last = port if port.node.is_switch else port.peer
            if last and last.node in index:
                self._homes[lid] = index[last.node], last.number
        self._exits: dict[tuple[int, int], bytes] = {}

    def exit(self, switch: Switch, lid: int) -> int:
        """The entry for `lid` in the table of `switch`."""
        if lid not in self._homes:
            return NO_ROUTE
        here = self._index[switch]
        there, last_exit = self._homes[lid]
        if here == there:
            return last_exit
        exits = self._exits.get((here, there)) or self._find_exits(here, there)
        # Adding the switch keeps one tier's choice from deciding the next one's.
        return exits[(lid + here) % len(exits)]

    def _find_exits(self, here: int, there: int) -> bytes:
        target = 1 << there
        exits = bytes([NO_ROUTE])
        for nearer, farther in zip(self._within, self._within[1:], strict=False):
            if farther[here] & target:
                exits = bytes([port for port, peer in self._links[here] if nearer[peer] & target])
                break
        self._exits[here, there] = exits
        return exits

    @cached_property
    def _within(self) -> list[list[int]]:
        """[hops][switch]: as a set of bits, the switches at most that far from it.

        This gives every distance for the cost of one search per hop of the diameter.
        """
        levels = [[1 << number for number in range(len(self._links))]]
        while True:
            nearer, farther = levels[-1], []
            for reached, links in zip(nearer, self._links, strict=True):
                for _, peer in links:
                    reached |= nearer[peer]
                farther.append(reached)
            if farther == nearer:
                return levels
            levels.append(farther)

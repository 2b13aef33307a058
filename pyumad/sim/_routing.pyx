"""Minimum-hop forwarding tables, worked out an entry at a time as frames need them."""

cimport cython

NO_ROUTE = 0xFF


@cython.final
cdef class Routing:
    """The routes of one subnet as it was when this was made: later faults do not change them."""

    cdef dict index, homes
    cdef list links, exits, within

    def __init__(self, nodes, ports_by_lid):
        switches = [node for node in nodes if node.is_switch]
        self.index = {switch: number for number, switch in enumerate(switches)}
        self.links = [
            [
                (port.number, self.index[port.peer.node])
                for port in switch.ports.values()
                if port.peer and port.peer.node in self.index
            ]
            for switch in switches
        ]
        self.homes = {}  # for each LID, the last switch on the way and the port to leave it by
        for lid, port in ports_by_lid.items():
            last = port if port.node.is_switch else port.peer
            if last and last.node in self.index:
                self.homes[lid] = self.index[last.node], last.number
        self.exits = [{} for _ in switches]  # [here][there]: the ports on a shortest way

    def exit(self, switch, lid):
        """The entry for `lid` in the table of `switch`."""
        cdef tuple home = self.homes.get(lid)
        if home is None:
            return NO_ROUTE
        cdef Py_ssize_t here = self.index[switch]
        there = home[0]
        if here == <Py_ssize_t>there:
            return home[1]
        cdef dict known = self.exits[here]
        cdef bytes exits = known.get(there)
        if exits is None:
            exits = known[there] = self.find_exits(here, there)
        # Adding the switch keeps one tier's choice from deciding the next one's.
        return (<unsigned char *>exits)[(<Py_ssize_t>lid + here) % len(exits)]

    cdef bytes find_exits(self, Py_ssize_t here, there):
        cdef list nearer
        if self.within is None:
            self.within = self.measure()
        target = 1 << there
        for hops in range(1, len(self.within)):
            if self.within[hops][here] & target:
                nearer = self.within[hops - 1]
                return bytes([port for port, peer in self.links[here] if nearer[peer] & target])
        return bytes([NO_ROUTE])

    cdef list measure(self):
        """[hops][switch]: as a set of bits, the switches at most that far from it.

        This gives every distance for the cost of one search per hop of the diameter.
        """
        cdef list nearer, farther
        cdef list levels = [[<object>1 << number for number in self.index.values()]]
        while True:
            nearer, farther = levels[-1], []
            for reached, links in zip(nearer, self.links):
                for _, peer in links:
                    reached |= nearer[peer]
                farther.append(reached)
            if farther == nearer:
                return levels
            levels.append(farther)

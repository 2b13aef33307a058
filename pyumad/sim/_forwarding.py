"""Where a frame ends up: by the switches' tables, or by its directed route.

The C14 numbers are the specification's rules, as Linux's smi.c applies them.
"""

from pyumad.sim._frame import SMI_QP, Frame
from pyumad.sim._hardware import Port, Switch
from pyumad.wire import DirectedSmp, Mad, MadHeader, ManagementClass, PortState
from pyumad.wire._values import PERMISSIVE_LID

MAX_HOPS = 63
# No route that is not a loop is this long. A real packet would outlive its lifetime.
_LOOP = 1024

_INIT, _ARMED, _ACTIVE = PortState.INIT, PortState.ARMED, PortState.ACTIVE
_DIRECTED = ManagementClass.DIRECTED_SMP


def trace(source: Port, dlid: int, *, smp: bool = False) -> list[Port] | None:
    """The ports that a packet from an end port leaves by, or None if it does not arrive.

    Only SMPs cross links that are not active.
    """
    sending, receiving = (_INIT, _INIT) if smp else (_ACTIVE, _ARMED)
    exits: list[Port] = []
    port, node = source, source.node
    while not node.dead and len(exits) < _LOOP:
        if isinstance(node, Switch):
            if dlid == PERMISSIVE_LID:
                return exits if smp else None
            number = node.forward(dlid) if exits or not source.owns(dlid) else 0
            if number == 0:
                return exits if node.ports[0].owns(dlid) else None
            if number not in node.ports:
                return None
            port = node.ports[number]
        elif port.owns(dlid):
            return exits if smp or port.state >= receiving else None
        elif exits:
            return exits if smp and dlid == PERMISSIVE_LID else None
        peer = port.peer
        if peer is None or port.state < sending or peer.state < receiving:
            return None
        exits.append(port)
        port, node = peer, peer.node
    return None


def forward(source: Port, frame: Frame) -> Port | None:
    """Carry a frame from an end port to its last node, and give the port that it enters by."""
    if frame.destination_qp == SMI_QP and frame.mad.view(MadHeader).management_class is _DIRECTED:
        return _directed(source, frame)
    return _by_lid(source, frame)


def _by_lid(port: Port, frame: Frame) -> Port | None:
    exits = trace(port.end_port, frame.dlid, smp=frame.destination_qp == SMI_QP)
    if exits is None:
        return None
    for crossed in exits:
        crossed.sent += 1
    return exits[-1].peer if exits else port


def _directed(port: Port, frame: Frame) -> Port | None:
    """The up to three parts of a directed route: by LID, by path, and by LID again."""
    smp = frame.mad.view(DirectedSmp)
    count, pointer, returning = smp.hop_count, smp.hop_pointer, smp.returning
    if count > MAX_HOPS or pointer > count + 1:  # C14-6, C14-9:5, C14-13:5
        return None
    unstarted = count + 1 if returning else 0
    finished = 0 if returning else count + 1

    if frame.dlid != PERMISSIVE_LID:
        reached = _by_lid(port, frame)
        if reached is None or count == 0 or pointer == finished:
            return reached
        if pointer != unstarted or not reached.node.is_switch:
            return None
        port, pointer = reached, count if returning else 1  # C14-9:1, C14-13:1
        frame.slid = frame.dlid = PERMISSIVE_LID
    elif count == 0 or pointer == finished:  # C14-9:4, C14-13:4
        return port
    elif pointer == unstarted:  # the sender left out its own step
        return None

    exits = smp.return_path[pointer:0:-1] if returning else smp.initial_path[pointer : count + 1]
    entries = bytearray()
    for number in exits:  # C14-9:2, C14-13:2
        node = port.node
        if not node.is_switch and (entries or number != port.number):
            return None
        way_out = node.ports.get(number)
        if way_out is None or way_out.peer is None or way_out.peer.node.dead:
            return None
        way_out.sent += 1
        port = way_out.peer
        entries.append(port.number)

    if returning:
        frame.mad.put(DirectedSmp, hop_pointer=1)
    else:
        path = smp.return_path
        path = path[:pointer] + entries + path[count + 1 :]
        frame.mad.put(DirectedSmp, hop_pointer=count, return_path=path)

    onward = smp.dr_slid if returning else smp.dr_dlid
    if onward == PERMISSIVE_LID:
        return port
    if not port.node.is_switch:  # C14-9:3, C14-13:3
        return None
    frame.mad.put(DirectedSmp, hop_pointer=finished)
    frame.slid, frame.dlid = port.end_port.lid, onward
    return _by_lid(port, frame)


def start_directed(port: Port, mad: Mad) -> bool:
    """The sender's step for a directed-route SMP. False if Linux would refuse to send it."""
    smp = mad.view(DirectedSmp)
    count, pointer, returning = smp.hop_count, smp.hop_pointer, smp.returning
    first, last = (smp.dr_dlid, smp.dr_slid) if returning else (smp.dr_slid, smp.dr_dlid)
    if first != PERMISSIVE_LID:
        return True
    if count > MAX_HOPS or pointer > count + 1:
        return False
    taken = count + 1 - pointer if returning else pointer
    if taken > count:
        return True
    pointer += -1 if returning else 1
    mad.put(DirectedSmp, hop_pointer=pointer)
    if port.node.is_switch:
        return True
    if taken == count:
        return last == PERMISSIVE_LID
    path = smp.return_path if returning else smp.initial_path
    return taken == 0 and path[pointer] == port.number


def finish_directed(mad: Mad) -> None:
    """The receiver's step for a directed-route SMP that has reached the end of its path."""
    smp = mad.view(DirectedSmp)
    if smp.returning:
        mad.put(DirectedSmp, hop_pointer=0)
    else:
        mad.put(DirectedSmp, hop_pointer=smp.hop_count + 1)

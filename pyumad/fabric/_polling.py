"""Reading the counters of many ports: each from the widest field that its PMA has."""

import time
from collections.abc import Iterable
from functools import partial
from itertools import groupby

from pyumad.errors import OptionError, RequestError, UnsupportedError
from pyumad.fabric._clients import Clients
from pyumad.fabric._counters import FIELD_NAMES, UNITS, Counters
from pyumad.fabric._model import Cause, Fabric, Failure, Link, Node, NodeName, NodePort
from pyumad.fabric._sweep import Progress, Question, Sweep, explain
from pyumad.fabric._tally import Tally
from pyumad.pma._capabilities import capabilities_of, clearing, widest
from pyumad.pma._client import AsyncPMAClient
from pyumad.wire._common_attributes import ClassPortInfo
from pyumad.wire._headers import Method
from pyumad.wire._mad import Mad
from pyumad.wire._pma_attributes import PMACapability
from pyumad.wire._record import Record


async def poll(
    clients: Clients,
    of: Fabric | NodeName | Link | Iterable[Node | NodePort | Link] | None,
    number: int | None,
    clear: bool,
    progress: Progress | None,
) -> Counters:
    failures: list[Failure] = []
    if not (of is None or isinstance(of, Fabric | Link | Iterable)) or isinstance(of, str):
        ports = await _named(clients, of, number)
    elif number is not None:
        raise OptionError("a port number needs a node: name one as well")
    elif of is None or isinstance(of, Fabric):
        fabric = await clients.discover(progress=progress) if of is None else of
        ports, failures = _linked(fabric.nodes), fabric.failures  # what it lacks is not read either
    else:
        parts = [of] if isinstance(of, Link) else of
        ports = list(dict.fromkeys(port for part in parts for port in _ports_in(part)))
    return await _Poll(clients.pma, ports, failures, progress).run(clear)


async def _named(clients: Clients, name: NodeName, number: int | None) -> list[NodePort]:
    """A `Node` is looked up afresh, since one from a trace knows only two of its ports."""
    from pyumad.fabric._vicinity import ports_of

    if isinstance(name, NodePort):
        if number in (None, name.number):
            return [name]
        name = name.node
    return await ports_of(clients.sa, name.guid if isinstance(name, Node) else name, number)


def _ports_in(part: object) -> Iterable[NodePort]:
    if isinstance(part, NodePort):
        return [part]
    if isinstance(part, Link):
        return part.ends
    if isinstance(part, Node):
        return _linked([part])
    raise OptionError(
        f"a list to read holds NodePorts, Links or Nodes, not {part!r:.80}; "
        "to name one node, give counters(node, port)"
    )


def _linked(nodes: list[Node]) -> list[NodePort]:
    return [
        port for node in nodes for number in sorted(node.ports) if (port := node.ports[number]).link
    ]


class _Poll:
    """Ports are known by their rows in the tally, and PMAs by the end ports that they sit at."""

    def __init__(
        self,
        pma: AsyncPMAClient,
        ports: list[NodePort],
        failures: list[Failure],
        progress: Progress | None,
    ) -> None:
        self.pma, self.ports, self.failures = pma, ports, list(failures)
        self.sweep = Sweep(pma._channel, pma._driver.options.timeout, progress)
        self.tally = Tally(len(ports), UNITS)
        self.numbers = [port.number for port in ports]
        self.lids: list[int] = []
        self.rows_at: dict[NodePort, list[int]] = {}
        self.rows_with: dict[PMACapability, list[int]] = {}
        self.faults: dict[tuple[NodePort, str, Cause, str], dict[int, None]] = {}
        for node, group in groupby(range(len(ports)), [port.node for port in ports].__getitem__):
            rows = list(group)
            if node.is_switch:
                self._place(node.ports[0], rows)
            else:
                for row in rows:
                    self._place(ports[row], [row])

    def _place(self, end: NodePort, rows: list[int]) -> None:
        self.rows_at.setdefault(end, []).extend(rows)
        self.lids += [end.lid or 0] * len(rows)

    async def run(self, clear: bool) -> Counters:
        driver, known = self.pma._driver, self.pma._known
        self.pma._pkey_index()  # with no SM nothing has a LID, and that is one error, not many
        began, clock = time.time(), driver.now()
        strangers, acquaintances = [], []
        for end, rows in self.rows_at.items():
            if not end.lid:
                self._fault(rows, "reading", "no_lid", "no subnet manager has given it a LID")
            elif end.port_guid in known:
                acquaintances.append((end, known[end.port_guid]))
            else:
                strangers.append(end)
        self._read(acquaintances)
        introduction = Question(
            ClassPortInfo, self._introductions, self._on_infos, self._on_no_info
        )
        self.sweep.ask(introduction, strangers)
        await self.sweep.run()
        cleared = await self._clear() if clear else 0
        counters = Counters(self.ports, self.tally, self.failures + self._worded_faults())
        counters.time, counters.simulated = began, driver.simulated
        counters.cleared, counters._clock = cleared, clock
        return counters

    def _introductions(self, ends: list[NodePort]) -> list[Mad]:
        return self.pma._build(Method.GET, ClassPortInfo(), [end.lid or 0 for end in ends], None)

    def _on_infos(self, ends: list[NodePort], infos: list[ClassPortInfo]) -> None:
        capabilities = list(zip(ends, map(capabilities_of, infos), strict=True))
        self.pma._known.update((end.port_guid, mask) for end, mask in capabilities if end.port_guid)
        self._read(capabilities)

    def _on_no_info(self, end: NodePort, error: RequestError) -> None:
        if isinstance(error, UnsupportedError):  # early PMAs have the basic counters and no more
            self._read([(end, PMACapability(0))])
        else:
            self._fault(self.rows_at[end], "reading", *explain(error))

    def _read(self, agents: list[tuple[NodePort, PMACapability]]) -> None:
        alike: dict[PMACapability, list[int]] = {}
        for end, capabilities in agents:
            alike.setdefault(capabilities, []).extend(self.rows_at[end])
        for capabilities, rows in alike.items():
            self.rows_with.setdefault(capabilities, []).extend(rows)
            for kind, names in widest(capabilities).items():
                fields = tuple(kind.field(n) if n in names else None for n in FIELD_NAMES)
                requests = partial(self._requests, Method.GET, kind())
                store = partial(self.tally.store, fields=fields)
                failed = partial(self._on_failure, "reading")
                self.sweep.ask(Question(kind, requests, store, failed), rows)

    async def _clear(self) -> int:
        """Give how many ports were cleared. One that was not read in full keeps its counters."""
        unread = self._faulty()
        for capabilities, rows in self.rows_with.items():
            for record in clearing(capabilities):
                requests = partial(self._requests, Method.SET, record)
                failed = partial(self._on_failure, "clearing")
                question = Question(type(record), requests, lambda rows, records: None, failed)
                self.sweep.ask(question, [row for row in rows if row not in unread])
        await self.sweep.run()
        return len(self.ports) - len(self._faulty())

    def _faulty(self) -> set[int]:
        return {row for rows in self.faults.values() for row in rows}

    def _requests(self, method: Method, record: Record, rows: list[int]) -> list[Mad]:
        lids, numbers = map(self.lids.__getitem__, rows), map(self.numbers.__getitem__, rows)
        return self.pma._build(method, record, list(lids), list(numbers))

    def _on_failure(self, doing: str, row: int, error: RequestError) -> None:
        # Forgetting it makes a dead switch cost the next sweep one request, not two for each port.
        self.pma._known.pop(self.ports[row].end_port.port_guid or 0, None)
        self._fault([row], doing, *explain(error))

    def _fault(self, rows: list[int], doing: str, cause: Cause, reason: str) -> None:
        key = self.ports[rows[0]].end_port, doing, cause, reason
        self.faults.setdefault(key, {}).update(dict.fromkeys(rows))

    def _worded_faults(self) -> list[Failure]:
        """One failure for a switch whose ports all failed alike, and otherwise one for each."""
        failures = []
        for (end, doing, cause, reason), rows in self.faults.items():
            node, at = end.node, f" at LID {end.lid}" if end.lid else ""
            whole = len(rows) == len(self.rows_at[end]) > 1
            for number in [None] if whole else sorted(self.numbers[row] for row in rows):
                where = str(node) if number is None else f"{node} port {number}"
                message = f"{doing} the counters of {where}{at}: {reason}"
                failures.append(Failure(cause, message, node.route, node.guid, number))
        return failures

"""Finding the node that a person means."""

from collections.abc import Iterator

from pyumad.errors import AmbiguousNodeError, UnknownNodeError
from pyumad.fabric._model import Fabric, Node, NodePort
from pyumad.wire._names import addresses
from pyumad.wire._values import GID, GUID

_Match = tuple[Node, NodePort | None]


def find(fabric: Fabric, name: int | str | GID) -> _Match:
    """The node, and the port too if the name is a port's."""
    matches: dict[Node, NodePort | None] = {}
    for node, port in _matches(fabric, name):
        matches[node] = matches.get(node) or port
    if not matches and isinstance(name, str):
        word = [name.strip().casefold()]
        matches = {n: None for n in fabric.nodes if _folded(n).split(maxsplit=1)[:1] == word}
    if len(matches) == 1:
        return matches.popitem()
    shown = repr(name if isinstance(name, int | str) else str(name))
    if not matches:
        partial = "" if fabric.complete else " (part of the fabric is missing)"
        raise UnknownNodeError(f"no node has the LID, GUID, GID or description {shown}{partial}")
    raise AmbiguousNodeError(str(name), list(matches))


def _matches(fabric: Fabric, name: int | str | GID) -> Iterator[_Match]:
    if isinstance(name, str):
        text = name.strip().casefold()
        yield from ((node, None) for node in fabric.nodes if _folded(node) == text)
        for address in addresses(text):
            yield from _matches(fabric, address)
    elif isinstance(name, GID):
        # The link-local GID works in any subnet, and a file does not tell the real prefix.
        for port in fabric.end_ports:
            if port.port_guid == name.guid and (
                name.is_link_local or port.gid_prefix in (None, name.prefix)
            ):
                yield port.node, port
    elif isinstance(name, GUID) or name > 0xFFFF:
        if node := fabric.get(name):
            yield node, None
        yield from ((port.node, port) for port in fabric.end_ports if port.port_guid == name)
    else:
        for port in fabric.end_ports:
            if port.lid and 0 <= name - port.lid < 1 << (port.lmc or 0):
                yield port.node, port


def _folded(node: Node) -> str:
    return (node.description or "").strip().casefold()

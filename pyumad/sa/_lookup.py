"""Asking the SA for the node that a person means."""

from pyumad.errors import AmbiguousNodeError, UnknownNodeError
from pyumad.sa._queries import Queries
from pyumad.wire import GID, GUID, NodeDescription, NodeRecord
from pyumad.wire._names import addresses
from pyumad.wire._values import MAX_UNICAST_LID


async def find_node(sa: Queries, name: int | str | GID) -> NodeRecord:
    found: list[NodeRecord] = []
    for address in addresses(str(name)):
        found += await _by_address(sa, address)
    if not found and isinstance(name, str):
        found = await _by_description(sa, name)
    # A CA has a record for each port. Its name means the first.
    nodes = {node.node_guid: node for node in sorted(found, key=lambda n: -n.local_port)}
    if not nodes:
        raise UnknownNodeError(f"the SA knows no LID, GUID, GID or description {str(name)!r}")
    if len(nodes) > 1:
        listed = sorted(f"{n.description!r} ({guid}), LID {n.lid}" for guid, n in nodes.items())
        raise AmbiguousNodeError(str(name), listed)
    return nodes.popitem()[1]


async def _by_address(sa: Queries, address: int | GID) -> list[NodeRecord]:
    if isinstance(address, GID):
        own = sa._connection.local().gid
        if not address.is_link_local and own is not None and address.prefix != own.prefix:
            return []
        return list(await sa.nodes(port_guid=address.guid))
    if isinstance(address, GUID):
        return list(await sa.nodes(port_guid=address) or await sa.nodes(node_guid=address))
    return list(await sa.nodes(lid=address)) if 0 < address <= MAX_UNICAST_LID else []


async def _by_description(sa: Queries, text: str) -> list[NodeRecord]:
    """The exact name; else that name in any case; else a description's first word, its host."""
    if 0 < len(text.encode(errors="replace")) <= NodeDescription.SIZE and (
        exact := await sa.nodes(description=text.encode(errors="replace"))
    ):
        return list(exact)
    wanted = text.strip().casefold()
    folded = [(node.description.strip().casefold(), node) for node in await sa.nodes()]
    return [node for name, node in folded if name == wanted] or [
        node for name, node in folded if name.split(maxsplit=1)[:1] == [wanted]
    ]

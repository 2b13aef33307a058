"""The SA client's two faces."""

from pyumad.engine._front import Blocking, blocking
from pyumad.sa._lookup import find_node
from pyumad.sa._queries import Queries
from pyumad.wire import GID, NodeRecord


class AsyncSAClient(Queries):
    """The subnet administrator. Keyword arguments name a record's fields."""

    async def node(self, name: int | str | GID) -> NodeRecord:
        """The node with that LID, GUID, GID or description, in any letter case."""
        return await find_node(self, name)


class SAClient(Blocking[AsyncSAClient]):
    """The subnet administrator. Keyword arguments name a record's fields."""

    get = blocking(AsyncSAClient.get)
    table = blocking(AsyncSAClient.table)
    node = blocking(AsyncSAClient.node)
    path = blocking(AsyncSAClient.path)
    path_many = blocking(AsyncSAClient.path_many)

    nodes = blocking(AsyncSAClient.nodes)
    ports = blocking(AsyncSAClient.ports)
    switches = blocking(AsyncSAClient.switches)
    links = blocking(AsyncSAClient.links)
    paths = blocking(AsyncSAClient.paths)
    managers = blocking(AsyncSAClient.managers)
    guids = blocking(AsyncSAClient.guids)
    pkeys = blocking(AsyncSAClient.pkeys)
    sl2vl = blocking(AsyncSAClient.sl2vl)
    vl_arbitration = blocking(AsyncSAClient.vl_arbitration)
    linear_forwarding = blocking(AsyncSAClient.linear_forwarding)
    multicast_forwarding = blocking(AsyncSAClient.multicast_forwarding)
    multicast_members = blocking(AsyncSAClient.multicast_members)
    services = blocking(AsyncSAClient.services)
    subscriptions = blocking(AsyncSAClient.subscriptions)

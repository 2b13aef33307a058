"""The route from one port to another."""

from pyumad.fabric._finder import Finder, Name
from pyumad.fabric._walk import Hop
from pyumad.pma._client import AsyncPMAClient
from pyumad.sa._client import AsyncSAClient
from pyumad.smp._client import AsyncSMPClient


async def trace(
    smp: AsyncSMPClient, sa: AsyncSAClient, pma: AsyncPMAClient, source: Name, destination: Name
) -> list[Hop]:
    finder = Finder(smp, sa, pma)
    return await finder.follow(await finder.find(source), await finder.lid_of(destination))

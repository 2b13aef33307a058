"""Get and Set of a node's subnet management attributes."""

from collections.abc import Sequence
from typing import TypeVar

from pyumad.engine._channel import Channel, only
from pyumad.engine._driver import Driver
from pyumad.engine._front import Blocking, blocking
from pyumad.engine._wording import Wording
from pyumad.errors import OptionError, RequestError
from pyumad.smp._requests import build
from pyumad.transport._registration import Registration
from pyumad.wire import DirectedSmp, Mad, ManagementClass, Method, Record, SmpHeader
from pyumad.wire._headers import SMP_DATA_SIZE

R = TypeVar("R", bound=Record)

_SA_RECORDS = "pyumad.wire._sa_records"  # by name, so that SMPs need not import them

Target = int | bytes
"""A LID, or a `Route`."""


class _SmpWording(Wording):
    def peer(self, request: Mad) -> str:
        if request.header.management_class == ManagementClass.SMP:
            return str(request.address)
        smp = request.view(DirectedSmp)
        return f"route {','.join(map(str, smp.initial_path[: smp.hop_count + 1]))}"

    def silence(self, request: Mad) -> str:
        if request.header.management_class == ManagementClass.SMP:
            return (
                "No node has that LID, or it is down, or it wants an M_Key. "
                "A directed route works without an SM, and on XDR nodes."
            )
        return (
            "A link on the route is down, or the node is dead or wants an M_Key. "
            "The first hop must be this port's own number."
        )


class AsyncSMPClient:
    """SMPs, by LID or by directed route. The M_Key is the port's unless one is given."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        wording = _SmpWording()
        self._by_lid = Channel(driver, Registration(ManagementClass.SMP, 1), wording)
        self._by_route = Channel(driver, Registration(ManagementClass.DIRECTED_SMP, 1), wording)

    async def get(
        self, kind: type[R], target: Target, *, modifier: int = 0, m_key: int | None = None
    ) -> R:
        """One attribute of the node at a LID or at the end of a `Route`."""
        (request,), directed = self._build(Method.GET, kind, (target,), modifier, m_key)
        channel = self._by_route if directed else self._by_lid
        record: R = only(await channel.exchange([request], kind))
        return record

    async def get_many(
        self,
        kind: type[R],
        targets: Sequence[Target],
        *,
        modifier: int | Sequence[int] = 0,
        m_key: int | Sequence[int] | None = None,
    ) -> list[R | RequestError]:
        """That attribute of each target, or the error, in order. Dead nodes time out together.

        The targets are all LIDs or all routes. A sequence gives each its own modifier or key.
        """
        requests, directed = self._build(Method.GET, kind, targets, modifier, m_key)
        if 0 < directed < len(requests):
            raise OptionError("the targets of one batch must be all LIDs or all routes")
        channel = self._by_route if directed else self._by_lid
        return await channel.exchange(requests, kind, overlap=True)

    async def set(
        self, record: R, target: Target, *, modifier: int = 0, m_key: int | None = None
    ) -> R:
        """Write a whole attribute, and give it as the node now has it."""
        (request,), directed = self._build(Method.SET, type(record), (target,), modifier, m_key)
        request.write(SmpHeader.SIZE, record)
        channel = self._by_route if directed else self._by_lid
        stored: R = only(await channel.exchange([request], type(record)))
        return stored

    def _build(
        self,
        method: Method,
        kind: type[Record],
        targets: Sequence[Target],
        modifier: int | Sequence[int],
        m_key: int | Sequence[int] | None,
    ) -> tuple[list[Mad], int]:
        # An SA record shares attribute numbers with these, and its bytes would mean something else.
        if not kind.ATTRIBUTE or kind.SIZE > SMP_DATA_SIZE or kind.__module__ == _SA_RECORDS:
            raise OptionError(f"{kind.__name__} is not an SMP attribute")
        key = self._driver.options.m_key if m_key is None else m_key
        return build(method, kind.ATTRIBUTE, targets, modifier, key)


class SMPClient(Blocking[AsyncSMPClient]):
    """SMPs, by LID or by directed route. The M_Key is the port's unless one is given."""

    get = blocking(AsyncSMPClient.get)
    get_many = blocking(AsyncSMPClient.get_many)
    set = blocking(AsyncSMPClient.set)

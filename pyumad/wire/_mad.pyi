from enum import IntEnum
from typing import Any, Self, TypeVar, final

from typing_extensions import Buffer

from pyumad.wire._headers import MadHeader
from pyumad.wire._record import Record
from pyumad.wire._values import GID

_R = TypeVar("_R", bound=Record)

GSI_QKEY: int

class Outcome(IntEnum):
    """What a Mad from a transport is. `Transport` says when each is given."""

    MESSAGE = 0
    SENT = 1
    ANSWERING = 2
    TIMED_OUT = 3
    REFUSED = 4
    ABORTED = 5

@final
class Address:
    def __init__(
        self,
        lid: int,
        *,
        qpn: int = 1,
        qkey: int = ...,
        sl: int = 0,
        path_bits: int = 0,
        pkey_index: int = 0,
        gid: GID | str | None = None,
        gid_index: int = 0,
        hop_limit: int = 255,
        traffic_class: int = 0,
        flow_label: int = 0,
    ) -> None: ...
    @property
    def lid(self) -> int: ...
    @property
    def qpn(self) -> int: ...
    @property
    def qkey(self) -> int: ...
    @property
    def sl(self) -> int: ...
    @property
    def path_bits(self) -> int: ...
    @property
    def pkey_index(self) -> int: ...
    @property
    def gid(self) -> GID | None: ...
    @property
    def gid_index(self) -> int: ...
    @property
    def hop_limit(self) -> int: ...
    @property
    def traffic_class(self) -> int: ...
    @property
    def flow_label(self) -> int: ...
    def replace(self, **changes: Any) -> Self: ...

class Mad:
    address: Address
    # Between the engine and a transport; see `Transport`.
    _agent: int
    _timeout_ms: int
    _token: int
    _outcome: Outcome
    _code: int
    def __init__(
        self, content: Buffer = b"", *, size: int = ..., address: Address | None = None
    ) -> None: ...
    @property
    def header(self) -> MadHeader: ...
    def view(self, kind: type[_R], offset: int = 0) -> _R: ...
    def put(self, kind: type[Record], offset: int = 0, /, **values: Any) -> None: ...
    def write(self, offset: int, content: Buffer) -> None: ...
    def copy(self) -> Mad: ...
    def _report(self, outcome: Outcome, code: int = 0) -> Mad: ...
    def is_response(self) -> bool: ...
    def _is_rmpp(self) -> bool: ...
    def __len__(self) -> int: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...

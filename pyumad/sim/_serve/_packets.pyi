from typing import final

from pyumad.wire import Mad

@final
class Packet:
    code: int
    size: int  # of the whole payload
    value: int
    payload: bytes  # its inline part
    def take_descriptor(self) -> int:
        """The descriptor that came with it, or -1. One that is not taken goes with the packet."""
    def message(self, header_size: int) -> tuple[Mad, int]:
        """The MAD in the payload, and its header's retries. Raises OSError if there is none."""

def get(link: int) -> Packet:
    """Raises ConnectionError at the end, or for what is no packet."""

def put(
    link: int, code: int, value: int = 0, payload: bytes = b"", descriptor: int = -1
) -> None: ...
def put_mad(link: int, code: int, value: int, mad: Mad, header_size: int) -> None: ...

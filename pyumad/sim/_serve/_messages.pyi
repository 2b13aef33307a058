from pyumad.sim._serve._protocol import Packet
from pyumad.wire import Mad

def header_of(mad: Mad, header_size: int, retries: int = 0) -> bytes:
    """What goes in front of the MAD."""

def message_of(packet: Packet, header_size: int) -> tuple[Mad, int]:
    """The MAD in a packet's payload, and its retries. Raises OSError if there is none."""

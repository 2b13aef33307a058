"""The GRH, as simulated frames and captured packets both carry it."""

from dataclasses import dataclass

from pyumad.wire._values import GID


@dataclass(frozen=True)
class GRH:
    """The global route header of a packet."""

    sgid: GID
    dgid: GID
    hop_limit: int = 255
    traffic_class: int = 0
    flow_label: int = 0

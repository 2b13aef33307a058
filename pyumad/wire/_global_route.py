"""The GRH, as simulated frames and captured packets both carry it."""

from typing import NamedTuple

from pyumad.wire._values import GID


class GlobalRoute(NamedTuple):
    """A GRH."""

    sgid: GID
    dgid: GID
    hop_limit: int = 255
    traffic_class: int = 0
    flow_label: int = 0

    def reversed(self) -> "GlobalRoute":
        return self._replace(sgid=self.dgid, dgid=self.sgid, hop_limit=255)

"""What is known about one port of this host."""

from dataclasses import dataclass
from typing import Any

from pyumad.wire import GID, GUID, NodeType, PhysicalState, PortState

DEFAULT_PKEY = 0xFFFF
FULL_MEMBER = 0x8000


@dataclass(frozen=True)
class LocalPort:
    """A port of this host at one moment. A value that the device does not give is None."""

    ca: str
    port: int
    device: str | None  # its umad device file
    link_layer: str  # "infiniband" or "ethernet"
    state: PortState | None
    physical_state: PhysicalState | None
    lid: int | None
    lmc: int | None
    sm_lid: int | None
    sm_sl: int | None
    rate: float | None  # Gb/s
    gid: GID | None
    node_guid: GUID | None
    node_type: NodeType | None
    description: str | None
    capability_mask: int | None
    pkeys: tuple[int, ...]
    mapped: bool = True  # whether `device` exists here: a container may lack it

    @property
    def port_guid(self) -> GUID | None:
        return None if self.gid is None else self.gid.guid or None

    def pkey_index(self, pkey: int = DEFAULT_PKEY) -> int | None:
        """Where the P_Key table holds that partition: as a full member, or else a limited one."""
        for member in (pkey | FULL_MEMBER, pkey & ~FULL_MEMBER):
            if member in self.pkeys:
                return self.pkeys.index(member)
        return None

    def to_json(self) -> dict[str, Any]:
        values = vars(self) | {"port_guid": self.port_guid, "pkeys": list(self.pkeys)}
        named = (GID, GUID, NodeType, PhysicalState, PortState)
        return {
            key: str(value) if isinstance(value, named) else value for key, value in values.items()
        }

    def __str__(self) -> str:
        return f"{self.ca} port {self.port}"

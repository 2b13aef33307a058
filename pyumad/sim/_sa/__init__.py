"""The simulated subnet administrator. It answers as OpenSM does, from a subnet's live state."""

from pyumad.sim._sa._server import SubnetAdministrator

__all__ = ["SubnetAdministrator"]

"""The performance management client, `port.pma`."""

from pyumad.pma._client import AsyncPMAClient, PMAClient

__all__ = ["AsyncPMAClient", "PMAClient"]

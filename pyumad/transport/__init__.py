"""Local ports, and the ways MADs get in and out of them."""

from pyumad.transport._local_port import LocalPort

__all__ = ["LocalPort"]

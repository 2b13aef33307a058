"""Run a coroutine for each of this host's ports, as they come and go."""

from pyumad.agent._supervisor import run, serve

__all__ = ["run", "serve"]

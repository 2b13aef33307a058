"""Transactions, and raw agents for any management class."""

from typing import TYPE_CHECKING

from pyumad._lazy import lazy_exports

if TYPE_CHECKING:
    from pyumad.engine._agent import Agent, AsyncAgent, AsyncRequest, Message, Request

__all__ = ["Agent", "AsyncAgent", "AsyncRequest", "Message", "Request"]

if not TYPE_CHECKING:  # or a type checker would accept any name
    __getattr__ = lazy_exports(__name__, {"pyumad.engine._agent": __all__})

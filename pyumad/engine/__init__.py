"""Transactions, and raw agents for any management class."""

from typing import TYPE_CHECKING

from pyumad._lazy import lazy_exports

if TYPE_CHECKING:
    from pyumad.engine._agent import Agent, AsyncAgent, AsyncRequest, Message, Request
    from pyumad.engine._front import Opening

__all__ = ["Agent", "AsyncAgent", "AsyncRequest", "Message", "Opening", "Request"]

if not TYPE_CHECKING:  # or a type checker would accept any name
    __getattr__ = lazy_exports(
        __name__,
        {
            "pyumad.engine._agent": ["Agent", "AsyncAgent", "AsyncRequest", "Message", "Request"],
            "pyumad.engine._front": ["Opening"],
        },
    )

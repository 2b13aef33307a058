"""What the commands about a node's port share."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from pyumad.cli._common import Settings
from pyumad.fabric._model import Link
from pyumad.fabric._text import rate_text
from pyumad.wire._names import printable

if TYPE_CHECKING:
    from pyumad.fabric import CounterName, Reading


def refuse_mistaken_port(settings: Settings, command: str, node: str, number: int | None) -> None:
    """After NODE, `--port` looks like one of its ports, and a change would fall on others."""
    if number is None and settings.port_after_command:
        import shlex

        node, port = printable(shlex.quote(node)), settings.port
        raise click.UsageError(
            f"--port chooses this host's own port, not one of {node}.\n"
            f"For port {port} of {node}:  pyumad {command} {node} {port}\n"
            f"For {node}, through this host's port {port}:  pyumad --port {port} {command} {node}"
        )


def link_text(link: Link | None) -> str | None:
    return f"{rate_text(link)} (degraded)" if link and link.degraded else rate_text(link)


def errors_text(reading: Reading, *, increases: bool = False) -> str | None:
    errors = reading.errors.items()
    return ", ".join(f"{n} {'+' * increases}{v}{caveat(reading, n)}" for n, v in errors) or None


def caveat(reading: Reading, name: CounterName) -> str:
    return " (saturated)" if name in reading.saturated else " (reset)" * (name in reading.reset)

"""`pyumad link`."""

from collections.abc import Callable
from typing import Any

import click

from pyumad.cli._common import F, Settings, common_options, pass_settings
from pyumad.cli._nodes import mapped_name, rename
from pyumad.cli._output import PARTIAL, complain, show_json, show_table
from pyumad.cli._sweeps import end_text
from pyumad.fabric import LinkChange, LinkEnd
from pyumad.wire._names import printable

_DRY_RUN = click.option("--dry-run", is_flag=True, help="Show the change, and make none.")
_FORCE = click.option("--force", is_flag=True, help="Even if it cuts this port off from the node.")
_WIDTH = click.option("--width", metavar="1x,4x", help="The widths to allow, or 'all'.")
_SPEED = click.option("--speed", metavar="EDR", help="The highest speed to allow, or 'all'.")

_ACTIONS = {
    "enable": ("Let a disabled port train.", [_DRY_RUN]),
    "disable": ("Take a link down until it is enabled.", [_DRY_RUN, _FORCE]),
    "reset": ("Take a link down and train it again.", [_WIDTH, _SPEED, _DRY_RUN, _FORCE]),
    "set": (
        "Choose what a link may train to at its next reset.",
        [_WIDTH, _SPEED, _DRY_RUN, _FORCE],
    ),
}


@click.group("link")
@common_options()
def command() -> None:
    """Show or change the link at a PORT of a NODE: a LID, GUID, GID or description.

    A host's PORT may be left out.
    """


def _place(function: F) -> F:
    number = click.argument("number", metavar="[PORT]", type=click.IntRange(1, 254), required=False)
    return click.argument("node")(number(function))


@command.command("show")
@_place
@common_options()
@pass_settings
def _show(settings: Settings, node: str, number: int | None) -> int:
    """Show the state, widths and speeds of both ends."""
    with settings.open() as port:
        end = port.link.show(mapped_name(settings, node), number)
    ends = _ends(settings, end)
    if settings.json:
        show_json(_json(end))
    else:
        columns = [_status(each) for each in ends]
        rows = ([name, *(_text(column[name]) for column in columns)] for name in columns[0])
        show_table(["", *(printable(str(end_text(each.port))) for each in ends)], rows)
    if end.width and not end.remote:
        complain("the far end does not answer: it has hung, wants an M_Key or is in another subnet")
        return PARTIAL
    return 0


def _add_action(name: str, summary: str, options: list[Callable[[Any], Any]]) -> None:
    @common_options()
    @pass_settings
    def action(settings: Settings, /, node: str, number: int | None, **chosen: Any) -> None:
        with settings.open() as port:
            change = getattr(port.link, name)(mapped_name(settings, node), number, **chosen)
        _report(settings, name, change)

    for option in reversed(options):
        action = option(action)
    command.command(name, help=summary)(_place(action))


for _name, (_summary, _options) in _ACTIONS.items():
    _add_action(_name, _summary, _options)


def _report(settings: Settings, action: str, change: LinkChange) -> None:
    ends = _ends(settings, change.before)
    if settings.json:
        changes = {name: {"old": old, "new": new} for name, (old, new) in change.changes.items()}
        show_json({"before": _json(change.before), "changes": changes, "applied": change.applied})
        return
    link = " to ".join(str(end_text(end.port)) for end in ends)
    if not change.changes:
        print(printable(f"Nothing to change at {link}."))
        return
    show_table(("link", "field", "old", "new"), ((link, n, *c) for n, c in change.changes.items()))
    if change.applied is None:
        print("\nSent. The link went down before an answer could cross it.")
    elif not change.applied:
        print("\nThis was a dry run: nothing has changed.")
    elif action == "set":
        print("\nIt takes effect when the link is next reset.")


def _ends(settings: Settings, end: LinkEnd) -> list[LinkEnd]:
    ends = [end, end.remote] if end.remote else [end]
    rename(settings, (each.port.node for each in ends))
    return ends


def _status(end: LinkEnd) -> dict[str, Any]:
    return {
        "guid": str(end.port.node.guid),
        "lid": end.port.end_port.lid,
        "state": str(end.state),
        "physical_state": str(end.physical_state),
        "width": str(end.width) if end.width else None,
        "speed": str(end.speed) if end.speed else None,
        "enabled_widths": str(end.enabled_widths).split(","),
        "supported_widths": str(end.supported_widths).split(","),
        "enabled_speeds": list(map(str, end.enabled_speeds)),
        "supported_speeds": list(map(str, end.supported_speeds)),
    }


def _text(value: object) -> object:
    return ",".join(value) if isinstance(value, list) else value


def _json(end: LinkEnd) -> dict[str, Any]:
    node = end.port.node
    place = {"type": str(node.type), "description": node.description, "port": end.port.number}
    return place | _status(end) | {"remote": _json(end.remote) if end.remote else None}

"""`pyumad sa`."""

from collections.abc import Sequence
from typing import Any

import click

from pyumad import Port, wire
from pyumad.cli import _sa_watch
from pyumad.cli._common import Settings, common_options, pass_settings
from pyumad.cli._nodes import address_of, mapped_name
from pyumad.cli._records import show_record, show_records
from pyumad.wire import GID, LinkSpeed, PortInfoRecord, PortState, Record, Table

# Each table's record, and its columns on a terminal when there are too many to show them all.
_TABLES: dict[str, tuple[type[Record], str]] = {
    "nodes": (wire.NodeRecord, "lid node_type node_guid port_guid port_count description"),
    "ports": (
        PortInfoRecord,
        "lid port state physical_state link_width_active active_speed neighbor_mtu",
    ),
    "switches": (wire.SwitchInfoRecord, "lid linear_fdb_capacity linear_fdb_top enhanced_port0"),
    "links": (wire.LinkRecord, ""),
    "paths": (wire.PathRecord, "slid dlid sgid dgid sl pkey mtu rate packet_lifetime"),
    "managers": (wire.SMInfoRecord, ""),
    "guids": (wire.GUIDInfoRecord, ""),
    "pkeys": (wire.PKeyTableRecord, ""),
    "sl2vl": (wire.SL2VLTableRecord, ""),
    "vl-arbitration": (wire.VLArbitrationTableRecord, ""),
    "linear-forwarding": (wire.LinearForwardingTableRecord, ""),
    "multicast-forwarding": (wire.MulticastForwardingTableRecord, ""),
    "multicast-members": (wire.MCMemberRecord, "mgid mlid port_gid join_state pkey mtu rate sl"),
    "services": (wire.ServiceRecord, "service_id gid pkey lease name"),
    "subscriptions": (wire.InformInfoRecord, "subscriber_gid subscriber_enum trap_number qpn"),
}

_SPEED = "active_speed"  # a column of `ports` that is no field

_where = click.option(
    "--where",
    "conditions",
    metavar="FIELD=VALUE",
    multiple=True,
    help="Only records with this value. An MTU or rate may also be '>N', '<N' or max.",
)


def _parse_conditions(kind: type[Record], conditions: Sequence[str]) -> dict[str, Any]:
    where = {}
    for condition in conditions:
        name, equals, text = condition.partition("=")
        name = name.strip().lower().replace("-", "_")
        if not equals or not name.isidentifier():
            raise click.UsageError(
                f"--where takes FIELD=VALUE, as in lid=5 or 'mtu=>1024', not {condition!r}"
            )
        if name in where:
            raise click.UsageError(f"--where names {name} twice, and a field has one value")
        where[name] = kind.parse(name, text)
    return where


def _parse_columns(kind: type[Record], fields: str) -> list[str]:
    derived = [_SPEED] if kind is PortInfoRecord else []
    chosen = fields.lower().replace("-", "_").replace(",", " ").split()
    if chosen == ["all"]:
        return [*kind.FIELDS, *derived]
    if not chosen:
        raise click.UsageError("--fields takes names, as in lid,description; or 'all'")
    return [name if name in derived else kind.field(name).name for name in dict.fromkeys(chosen)]


def _speeds(port: Port, records: Table[PortInfoRecord]) -> list[LinkSpeed | None]:
    """A switch says on its port 0 which speed fields count, and --where may have left that out."""
    masks = {record.lid: record for record in records if record.port == 0}
    missing = {record.lid for record in records if not record.capability_mask} - masks.keys()
    if missing:
        lid = missing.pop() if len(missing) == 1 else None
        masks |= {record.lid: record for record in port.sa.table(PortInfoRecord, lid=lid, port=0)}
    return [
        record.active_speed(port0=masks.get(record.lid)) if record.state > PortState.DOWN else None
        for record in records
    ]


@click.group("sa")
@common_options()
def command() -> None:
    """Ask the subnet administrator."""


command.add_command(_sa_watch.command)


def _add_table(name: str, kind: type[Record], usual: Sequence[str]) -> None:
    @command.command(
        name, help=f"List {kind.__name__}s.", epilog=f"Fields: {', '.join(kind.FIELDS)}."
    )
    @_where
    @click.option("--fields", metavar="NAME,...", help="The columns to show, or 'all'.")
    @common_options()
    @pass_settings
    def table(settings: Settings, conditions: Sequence[str], fields: str | None) -> None:
        where = _parse_conditions(kind, conditions)
        if fields is None:
            columns = list(usual or kind.FIELDS)
        elif settings.json:
            raise click.UsageError("--fields chooses a table's columns; --json has every field")
        else:
            columns = _parse_columns(kind, fields)
        names, derived = settings.node_names, {}
        if (name := where.get("description")) and (guid := mapped_name(settings, name)) != name:
            where = {"node_guid": guid} | where | {"description": None}
        with settings.open() as port:
            records: Table[Any] = port.sa.table(kind, **where)
            if _SPEED in columns and not settings.json:
                derived[_SPEED] = _speeds(port, records)
        keys = settings.show_keys
        show_records(
            records, columns, as_json=settings.json, names=names, keys=keys, derived=derived
        )


for _name, (_kind, _usual) in _TABLES.items():
    _add_table(_name, _kind, _usual.split())


@command.command("path", short_help="Show the path to one node.")
@click.argument("destination", metavar="DEST")
@click.option("--source", metavar="NODE", help="Where it starts. [default: this port]")
@_where
@common_options()
@pass_settings
def _path(
    settings: Settings, destination: str, source: str | None, conditions: Sequence[str]
) -> None:
    """Show the path to DEST: a LID, GUID, GID or description."""
    where = _parse_conditions(wire.PathRecord, conditions)
    for end, name, argument in (("d", destination, "DEST"), ("s", source, "--source")):
        if name is not None and where.keys() & {f"{end}lid", f"{end}gid"}:
            raise click.UsageError(
                f"{argument} gives {end}lid and {end}gid: leave them out of --where"
            )
    with settings.open() as port:
        for end, name in (("d", destination), ("s", source)):
            if name is not None:
                address = address_of(port, settings, name)
                where[f"{end}gid" if isinstance(address, GID) else f"{end}lid"] = address
        path = port.sa.path(**where)
    show_record(path, as_json=settings.json)


@command.command("info")
@common_options()
@pass_settings
def _info(settings: Settings) -> None:
    """Show the SA's ClassPortInfo."""
    with settings.open() as port:
        show_record(port.sa.get(wire.ClassPortInfo), as_json=settings.json)

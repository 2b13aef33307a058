"""`pyumad cm`."""

import json
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import click

from pyumad.cli._common import Settings, common_options, pass_settings
from pyumad.cli._nodes import mapped_name
from pyumad.cli._output import FINDINGS, complain, show_fields, show_json, show_table
from pyumad.cli._stopping import stop_signals_interrupt
from pyumad.cm import (
    AddressVector,
    CMError,
    Connection,
    Listener,
    RejectReason,
    Route,
    State,
    Verdict,
)
from pyumad.cm._route import subnet_text
from pyumad.cm._strategies import STRATEGIES
from pyumad.errors import UnknownNodeError
from pyumad.wire import GID, PathRecord, Record
from pyumad.wire._cm_messages import REP, REQ
from pyumad.wire._names import addresses
from pyumad.wire._values import PERMISSIVE_LID

if TYPE_CHECKING:
    from pyumad.sim import Probe, Simulation

F = TypeVar("F", bound=Callable[..., Any])

_MOST_HELD = 1024
_RTU_PATIENCE = 20  # seconds
_ANSWERS = {True: "yes", False: "no", None: "unknown"}


def _like(kind: type[Record], field: str) -> Callable[[object, object, str | None], Any]:
    """A callback that reads an option, and bounds it, as that field."""

    def parse(context: object, parameter: object, text: str | None) -> Any:
        if text is None:
            return None
        return getattr(kind(**{field: kind.parse(field, text)}), field)

    return parse


def _routing(function: F) -> F:
    options = [
        click.argument("destination", metavar="DEST"),
        click.option("--pkey", callback=_like(REQ, "pkey"), metavar="KEY", help="The partition."),
        click.option(
            "--mtu", callback=_like(REQ, "mtu"), metavar="BYTES", help="At most this MTU."
        ),
        click.option(
            "--remote-sa",
            callback=_like(PathRecord, "dgid"),
            metavar="GID",
            help="The SA of DEST's subnet. [default: its prefix, then 200:0:0:2]",
        ),
    ]
    for option in reversed(options):
        function = option(function)
    return function


_strategy = click.option(
    "--strategy",
    type=click.Choice(list(STRATEGIES), case_sensitive=False),
    default="local",
    help="How to choose the LIDs across routers. [default: local]",
)
_alternate = click.option(
    "--alternate/--no-alternate", default=True, help="Seek a second path through another router."
)
_service = click.option(
    "--service-id",
    callback=_like(REQ, "service_id"),
    default="1",
    metavar="ID",
    help="[default: 1]",
)
_private_data = click.option("--private-data", default="", metavar="TEXT", help="For the peer.")


@click.group("cm")
@common_options()
def command() -> None:
    """Find routes across subnets, and make connections.

    DEST is a GID in any subnet; or a LID, GUID or description in this one.
    """


@command.command("route")
@_routing
@_strategy
@_alternate
@common_options()
@pass_settings
def _route(settings: Settings, /, destination: str, **options: Any) -> None:
    """Show the way to DEST, and what a REQ would say. This only queries the SA."""
    with settings.open() as port:
        route = port.cm.route(_named(settings, destination), **options)
    if settings.json:
        show_json(route.to_json())
        return
    _show_route(route)
    if route.alternate:
        print("\nAlternate path\n")
        _show_route(route.alternate)


@command.command("check")
@_routing
@common_options()
@pass_settings
def _check(settings: Settings, /, destination: str, **options: Any) -> int:
    """Try every strategy, and say which would carry data to DEST. Exit status 4 if none would.

    On a simulated fabric data is sent. On a real one only the SAs can be asked.
    """
    with settings.open() as port:
        verdicts = port.cm.check(_named(settings, destination), **options)
    if simulation := _simulation(settings):
        verdicts = [_probed(simulation, verdict) for verdict in verdicts]
    if settings.json:
        strategies = [verdict.to_json() for verdict in verdicts]
        routed = any(verdict.route and verdict.route.routed for verdict in verdicts)
        show_json({"routed": routed, "probed": bool(simulation), "strategies": strategies})
    else:
        show_table(["strategy", "carries data", "why"], _verdict_rows(verdicts))
    return FINDINGS if all(verdict.carries_data is False for verdict in verdicts) else 0


@command.command("connect")
@_routing
@_strategy
@_alternate
@_service
@_private_data
@common_options()
@pass_settings
def _connect(
    settings: Settings, /, destination: str, service_id: int, private_data: str, **options: Any
) -> None:
    """Connect to DEST, show what a QP would be given, and disconnect."""
    with settings.open() as port:
        route = port.cm.route(_named(settings, destination), **options)
        qpn, greeting = next(_qpns()), _encoded(private_data)
        with port.cm.connect(route, service_id, qpn=qpn, private_data=greeting) as connection:
            _show_connection(settings, connection, qpn, "REP", route.to_json())
            if not connection.disconnect():
                complain("the peer did not answer our DREQ, and may think that it is connected")


@command.command("listen")
@_service
@_private_data
@click.option("--count", type=click.IntRange(1), metavar="N", help="End after N connections.")
@click.option(
    "--router-from",
    type=click.Choice(["packet", "sa"], case_sensitive=False),
    default="packet",
    help="Where to learn our router, if a REQ leaves that to us. [default: packet]",
)
@click.option("--ignore-lids", is_flag=True, help="Do not believe the LIDs in a routed REQ.")
@common_options()
@pass_settings
def _listen(
    settings: Settings, /, service_id: int, private_data: str, count: int | None, **options: Any
) -> None:
    """Accept connections, and show each. With --json, one object to a line."""
    greeting = _encoded(private_data)
    REP(private_data=greeting)  # one that is too long is refused now, not at the first REQ
    with stop_signals_interrupt(), settings.open(realtime=True) as port:
        listener = port.cm.listen(service_id, **options)
        complain(f"listening for service {service_id:#x} at {port.local.gid}")
        for number, (connection, qpn) in enumerate(_accepted(listener, greeting), 1):
            _show_connection(settings, connection, qpn, "REQ", {})
            if number == count:
                connection.wait_closed(timeout=settings.timeout / 1000)  # let the peer end it
                return


def _accepted(listener: Listener, greeting: bytes) -> Iterator[tuple[Connection, int]]:
    """One handshake at a time, so no peer is given long, or left to pile connections up."""
    held: list[Connection] = []
    for request, qpn in zip(listener, _qpns(), strict=False):
        if len(held) >= _MOST_HELD:
            held = [old for old in held if old.state is State.ESTABLISHED]
        if len(held) >= _MOST_HELD:
            request.reject(RejectReason.NO_RESOURCES)
            continue
        try:
            connection = request.accept(qpn=qpn, private_data=greeting, wait=False)
            if connection.wait_established(timeout=_RTU_PATIENCE):
                held.append(connection)
                yield connection, qpn
            else:
                connection.close()
                complain(f"{request.remote_gid} sent no RTU in {_RTU_PATIENCE} s")
        except CMError as error:
            complain(str(error))


def _qpns() -> Iterator[int]:
    """We have no QPs, and name ones that are unlikely to exist, in case the peer sends to them."""
    number = random.getrandbits(16)
    while True:
        number = (number + 1) % 0xFFFF
        yield 0xFF0000 + number


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _simulation(settings: Settings) -> "Simulation | None":
    return None if isinstance(settings.simulated, str) else settings.simulated


def _named(settings: Settings, name: str) -> str | GID:
    """No SA knows the names in another subnet, but a simulation does."""
    name, simulation = mapped_name(settings, name), _simulation(settings)
    if simulation and not isinstance(next(addresses(name), None), GID):
        with suppress(UnknownNodeError):
            return simulation._gid_abroad(settings.sim_host, name) or name
    return name


def _probed(simulation: "Simulation", verdict: Verdict) -> Verdict:
    if verdict.route is None:
        return verdict
    try:
        primary, *alternates = simulation._predict(verdict.route)
    except UnknownNodeError:
        reason = f"no port has the GID {verdict.route.request.remote_gid}"
        return replace(verdict, carries_data=False, reasons=(reason,))
    reasons = list(_faults(primary)) or ["data got in at both ends"]
    for probe in alternates:
        reasons += [f"alternate path, {fault}" for fault in _faults(probe)] or [
            "so did data on the alternate path" if primary else "the alternate path works"
        ]
    return replace(verdict, carries_data=bool(primary), reasons=tuple(reasons))


def _faults(probe: "Probe") -> Iterator[str]:
    for way, delivery in ("outward", probe.there), ("back", probe.back):
        if delivery.fault:
            yield f"{way}: {delivery.fault}"


def _verdict_rows(verdicts: list[Verdict]) -> Iterator[tuple[str, str, str]]:
    for verdict in verdicts:
        first, *rest = verdict.reasons
        yield verdict.strategy, _ANSWERS[verdict.carries_data], first
        yield from (("", "", reason) for reason in rest)


def _show_route(route: Route) -> None:
    hops = [(hop.role, subnet_text(hop.prefix), hop.lid, hop.name) for hop in route.hops]
    show_table(["hop", "subnet", "lid", "name"], hops)
    request = route.request
    here, there = (subnet_text(route.hops[end].prefix) for end in (0, -1))
    if request.local_lid == PERMISSIVE_LID:
        lids, passive = "permissive (0xffff)", "the router that the peer finds for itself"
    else:
        lids = f"local {request.local_lid}, remote {request.remote_lid}, both of {there}"
        passive = _vector_text(route.passive, there)
    print()
    show_fields(
        {
            "strategy": route.strategy,
            "routed": _ANSWERS[route.routed],
            "CM messages": f"to LID {route.messages.lid} of {here}",
            "REQ LIDs": lids,
            "REQ path": f"subnet local {_ANSWERS[request.subnet_local]}, MTU {route.mtu}, "
            f"rate {request.rate}, P_Key {route.pkey:#06x}, hop limit {request.hop_limit}, "
            f"traffic class {request.traffic_class}, flow label {request.flow_label}",
            "our QP": _vector_text(route.active, here),
            "peer's QP": passive,
        }
    )


def _vector_text(vector: AddressVector, subnet: str) -> str:
    grh = f"GRH to {vector.grh.dgid}" if vector.is_global else "no GRH"
    return f"DLID {vector.dlid} of {subnet}, SL {vector.sl}, {grh}"


def _show_connection(
    settings: Settings, connection: Connection, qpn: int, greeting: str, route: dict[str, Any]
) -> None:
    qp, data = connection.qp, connection.private_data[greeting].rstrip(b"\0")
    summary = {
        "state": "established",
        "remote_gid": str(connection.remote_gid),
        "service_id": f"{connection.service_id:#018x}",
        "qp_num": qpn,
        "private_data": data.decode(errors="backslashreplace"),
        "peer_slid": connection.peer_slid,
    }
    if settings.json:
        print(json.dumps(route | summary | {"qp": qp.to_json()}))
    else:
        show_fields(summary | dict(_flattened(qp.to_json())))
        print()
    sys.stdout.flush()
    if connection.peer_slid != qp.ah_attr.dlid:
        complain(
            f"the {greeting} came from LID {connection.peer_slid}, but the QP's DLID is "
            f"{qp.ah_attr.dlid}, so it would drop the peer's data. `pyumad cm check` compares the "
            "strategies, and `cm listen --ignore-lids` overrules a REQ."
        )


def _flattened(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value

"""Reading JSON snapshots. `_write_json.py` writes them, and docs/topology.md gives the format."""

import json
import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar, cast, get_args

from pyumad.errors import Error
from pyumad.fabric._errors import TopologyFileError
from pyumad.fabric._model import MAX_PORT, Cause, Fabric, Failure, NodePort
from pyumad.fabric._write_json import FORMAT
from pyumad.smp._route import DirectedRoute
from pyumad.wire._link import WIDTH_OF_LANES, LinkSpeed, LinkWidth
from pyumad.wire._values import GUID, MAX_UNICAST_LID, Code, NodeType, PhysicalState, PortState

_T = TypeVar("_T")
_START = re.compile(r'^[ \t]*\{\s*"', re.M)


def recognises(text: str) -> bool:
    return _START.search(text, 0, 1 << 16) is not None


def read(text: str, path: str) -> Fabric:
    return read_document(text, path, "nodes", "pyumad discover --json", _fabric)


def read_document(
    text: str, path: str, key: str, command: str, build: Callable[["Fields"], _T]
) -> _T:
    """Build something from the JSON object in `text`, which a prompt or a banner may surround."""
    start = _START.search(text)
    try:
        document, _ = json.JSONDecoder().raw_decode(
            text, text.find("{", start.start() if start else 0)
        )
    except json.JSONDecodeError as error:
        cut = "\n" not in text[error.pos :].rstrip()
        cause = "it is incomplete, probably cut off" if cut else f"it is not JSON: {error.msg}"
        raise TopologyFileError(path, error.lineno, cause) from None
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict) or "format" not in document or key not in document:
        raise TopologyFileError(path, None, f"it is not what `{command}` writes")
    if document["format"] != FORMAT:
        cause = f"it has format {document['format']!r}, and this pyumad reads {FORMAT}; upgrade it"
        raise TopologyFileError(path, None, cause)
    try:
        return build(Fields(document, ""))
    except (Error, _BadFieldError) as error:
        raise TopologyFileError(path, None, str(error)) from None


class _BadFieldError(Exception):
    pass


class Fields:
    """A JSON object whose values are checked as they are read. A missing key is None."""

    __slots__ = ("values", "where")

    def __init__(self, values: Any, where: str) -> None:
        if not isinstance(values, dict):
            raise _BadFieldError(f"{where.rstrip('.')} must be an object")
        self.values: dict[str, Any] = values
        self.where = where

    def get(self, key: str, convert: Callable[[Any], _T]) -> _T | None:
        return None if self.values.get(key) is None else self.need(key, convert)

    def need(self, key: str, convert: Callable[[Any], _T]) -> _T:
        value = self.values.get(key)
        try:
            return convert(value)
        except (ValueError, TypeError, KeyError, OverflowError):
            raise _BadFieldError(f"{self.where}{key} cannot be {value!r:.60}") from None

    def object(self, key: str) -> "Fields":
        return Fields(self.values.get(key), f"{self.where}{key}.")

    def objects(self, key: str) -> list["Fields"]:
        items = self.get(key, exactly(list)) or []
        return [Fields(item, f"{self.where}{key}[{n}].") for n, item in enumerate(items)]


def exactly(kind: type[_T]) -> Callable[[Any], _T]:
    def convert(value: Any) -> _T:
        if type(value) is not kind:
            raise TypeError
        return value

    return convert


def up_to(limit: int) -> Callable[[Any], int]:
    def convert(value: Any) -> int:
        if type(value) is not int or not 0 <= value <= limit:
            raise ValueError
        return value

    return convert


def as_text(value: Any) -> str:
    """JSON can spell half a surrogate pair, which nothing could print."""
    return str.encode(value, errors="replace").decode()


def as_guid(value: Any) -> GUID:
    return GUID(as_text(value))


def as_time(value: Any) -> float:
    if type(value) not in (int, float) or not 0 <= value < 1 << 36:
        raise ValueError
    return float(value)


def _named(kind: type[Code]) -> Callable[[Any], Any]:
    members: Mapping[str, Code] = {str(code): code for code in map(kind, range(16))}
    return members.__getitem__


as_boolean, as_port, as_lid = exactly(bool), up_to(MAX_PORT), up_to(MAX_UNICAST_LID)
as_node_type = {str(kind): kind for kind in NodeType}.__getitem__
_state, _physical_state = _named(PortState), _named(PhysicalState)
as_width = {str(width): width for width in WIDTH_OF_LANES.values()}.__getitem__
as_speed = {str(speed): speed for speed in LinkSpeed}.__getitem__
_lmc, _vendor_id, _device_id = up_to(7), up_to(0xFFFFFF), up_to(0xFFFF)


def _widths(names: Any) -> LinkWidth:
    return LinkWidth(sum(set(map(as_width, names))))


@cache
def _speed_set(names: tuple[str, ...]) -> frozenset[LinkSpeed]:
    return frozenset(map(as_speed, names))


def _speeds(names: Any) -> frozenset[LinkSpeed]:
    return _speed_set(tuple(names))


def _route(text: Any) -> DirectedRoute:
    return DirectedRoute(as_text(text))


def read_failures(document: Fields) -> list[Failure]:
    def cause(name: Any) -> Cause:
        return cast(Cause, name if name in get_args(Cause) else "invalid")

    return [
        Failure(
            item.need("cause", cause),
            item.need("message", as_text),
            item.get("route", _route),
            item.get("guid", as_guid),
            item.get("port", as_port),
        )
        for item in document.objects("failures")
    ]


def _fabric(document: Fields) -> Fabric:
    fabric = Fabric()
    for item in document.objects("nodes"):
        _add_node(fabric, item)
    for item in document.objects("links"):
        a, b = _end(fabric, item.object("a")), _end(fabric, item.object("b"))
        fabric.connect(a, b, width=item.get("width", as_width), speed=item.get("speed", as_speed))
    if document.values.get("origin") is not None:
        fabric.origin = _end(fabric, document.object("origin"))
    fabric.failures = read_failures(document)
    fabric.time = document.get("time", as_time)
    fabric.simulated = document.get("simulated", as_boolean)
    return fabric


def _add_node(fabric: Fabric, item: Fields) -> None:
    node = fabric.add_node(
        item.need("guid", as_guid),
        item.need("type", as_node_type),
        item.get("description", as_text),
        item.need("port_count", as_port),
    )
    node.system_image_guid = item.get("system_image_guid", as_guid)
    node.vendor_id = item.get("vendor_id", _vendor_id)
    node.device_id = item.get("device_id", _device_id)
    node.enhanced_port0 = item.get("enhanced_port0", as_boolean)
    node.route = item.get("route", _route)
    for fields in item.objects("ports"):
        port = node.port(fields.need("port", as_port))
        port.port_guid = fields.get("port_guid", as_guid) or port.port_guid
        port.lid = fields.get("lid", as_lid) or None
        port.lmc = fields.get("lmc", _lmc)
        prefix = fields.get("gid_prefix", as_guid)
        port.gid_prefix = None if prefix is None else int(prefix)
        port.state = fields.get("state", _state)
        port.physical_state = fields.get("physical_state", _physical_state)
        port.supported_widths = fields.get("supported_widths", _widths)
        port.supported_speeds = fields.get("supported_speeds", _speeds)


def _end(fabric: Fabric, item: Fields) -> NodePort:
    guid = item.need("guid", as_guid)
    node = fabric.get(guid)
    if node is None:
        raise _BadFieldError(f"{item.where}guid is {guid!r}, which is not among the nodes")
    return node.port(item.need("port", as_port))

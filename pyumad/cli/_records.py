"""Showing records and tables of them."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from pyumad.cli._json_rows import json_rows
from pyumad.cli._output import show_fields, show_json, show_table
from pyumad.wire import GUID, Record, Table
from pyumad.wire._view import Field

_CHUNK = 512  # rows formatted at a time: few enough to stay in the processor's cache


def show_record(record: Record, *, as_json: bool, keys: bool = False) -> None:
    if as_json:
        show_json(record.to_json(show_keys=keys))
    else:
        show_fields(record.to_text(show_keys=keys))


def show_records(
    table: Table[Any],
    columns: Sequence[str],
    *,
    as_json: bool,
    names: Mapping[GUID, str],
    keys: bool = False,
    derived: Mapping[str, Iterable[object]] | None = None,
) -> None:
    """JSON has every field, a record to a line. Text has `columns`: fields, or `derived` ones.

    In both, `names` take the place of node descriptions.
    """
    given = dict(derived or {})
    if names and "description" in table.kind.FIELDS:
        given["description"] = map(names.get, *map(table.column, ("node_guid", "description")))
    if not as_json:
        texts = (given[name] if name in given else _texts(table, name, keys) for name in columns)
        show_table(columns, zip(*texts, strict=True))
    elif table and "description" in given:
        rows = (
            json.dumps(record.to_json(show_keys=keys) | {"description": name})
            for record, name in zip(table, given["description"], strict=True)
        )
        print("[", ",\n".join(rows), "]", sep="\n")
    else:
        sys.stdout.writelines(_json_pieces(table, keys))


def _texts(table: Table[Any], name: str, keys: bool) -> Iterator[str]:
    return map(_text(table.kind.field(name), keys), table.column(name))


def _text(field: Field, keys: bool) -> Callable[[Any], str]:
    hidden = field.codec.secret and not keys
    return cache(lambda v: "(hidden)" if hidden else field.codec.to_text(v, field.width))


def _json(field: Field, keys: bool, before: str, after: str) -> Callable[[Any], str]:
    def member(value: Any) -> str:
        shown = None if field.codec.secret and not keys else field.codec.to_json(value, field.width)
        return f'{before}"{field.name}": {json.dumps(shown)}{after}'

    return member


def _json_pieces(table: Table[Any], keys: bool) -> Iterator[str]:
    if not table:
        yield "[]\n"
        return
    names = list(table.kind.FIELDS)
    members = {
        name: _json(
            field, keys, ",\n{" if name == names[0] else ", ", "}" if name == names[-1] else ""
        )
        for name, field in table.kind.FIELDS.items()
    }
    pieces = json_rows(table, members, _CHUNK)
    yield "[" + next(pieces).removeprefix(",")
    yield from pieces
    yield "\n]\n"

"""Showing records and tables of them."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from pyumad.cli._output import show_fields, show_json, show_table
from pyumad.wire import GUID, Record, Table
from pyumad.wire._view import Field

_CHUNK = 16384  # rows formatted at a time


def show_record(record: Record, *, as_json: bool) -> None:
    if as_json:
        show_json(record.to_json())
    else:
        show_fields(record.to_text())


def show_records(
    table: Table[Any], columns: Sequence[str], *, as_json: bool, names: Mapping[GUID, str]
) -> None:
    """JSON has every field, a record to a line. Text has `columns`, with mapped node names."""
    if as_json:
        sys.stdout.writelines(_json_pieces(table))
        return
    texts = {name: _mapped(table, name, _text(table.kind.field(name))) for name in columns}
    if names and "description" in texts:
        texts["description"] = map(names.get, table.column("node_guid"), texts["description"])
    show_table(columns, zip(*texts.values(), strict=True))


def _mapped(table: Table[Any], name: str, show: Callable[[Any], str]) -> Iterator[Any]:
    return map(show, table.column(name))


def _text(field: Field) -> Callable[[Any], str]:
    return cache(
        lambda v: "(hidden)" if field.codec.secret else field.codec.to_text(v, field.width)
    )


def _json(field: Field) -> Callable[[Any], str]:
    def member(value: Any) -> str:
        shown = None if field.codec.secret else field.codec.to_json(value, field.width)
        return f'"{field.name}": {json.dumps(shown)}'

    return cache(member)


def _json_pieces(table: Table[Any]) -> Iterator[str]:
    """Column by column, since a column has few distinct values and each is formatted once."""
    members = {name: _json(field) for name, field in table.kind.FIELDS.items()}
    yield "["
    for start in range(0, len(table), _CHUNK):
        part = table[start : start + _CHUNK]
        rows = zip(*(_mapped(part, name, show) for name, show in members.items()), strict=True)
        yield ",\n{" if start else "\n{"
        yield "},\n{".join(map(", ".join, rows))
        yield "}"
    yield "\n]\n" if table else "]\n"

"""Data to stdout and messages to stderr. Text from the fabric never acts on a terminal."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence

from pyumad.wire._names import printable

FAILED, PARTIAL, FINDINGS = 1, 3, 4

_LARGEST_RICH_TABLE = 300  # rows; rich takes about a millisecond for each
_PADDING = re.compile(
    r" +(?=(\x1b\[0m)?\n)"
)  # of the last column, where it would wrap as blank lines


def complain(message: str) -> None:
    lines = "\n".join(map(printable, message.split("\n")))
    print(f"pyumad: {lines}", file=sys.stderr)


def show_json(value: object) -> None:
    print(json.dumps(value, indent=2 if sys.stdout.isatty() else None))


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, never cut or wrapped. None shows as a dash."""
    cells = [["-" if cell is None else printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
    if sys.stdout.isatty() and len(cells) <= _LARGEST_RICH_TABLE:
        _show_rich_table(headings, cells, 2 * sum(widths) + 2 * len(widths))
        return
    layout = "  ".join([*(f"{{:{width}}}" for width in widths[:-1]), "{}\n"])
    sys.stdout.writelines(layout.format(*row) for row in (headings, *cells))


def show_fields(fields: Mapping[str, object]) -> None:
    """One thing, a field to a line."""
    width = max(map(len, fields), default=0)
    for name, value in fields.items():
        print(f"{name:{width}}  {'-' if value is None else printable(str(value))}")


def _show_rich_table(headings: Sequence[str], cells: list[list[str]], width: int) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    columns = [
        Column(heading, justify="right" if all(map(_is_number, values)) else "left")
        for heading, *values in zip(headings, *cells, strict=True)
    ]
    table = Table(*columns, box=None, pad_edge=False, header_style="bold")
    for row in cells:
        table.add_row(*row)
    console = Console(width=width, markup=False, emoji=False, highlight=False)
    with console.capture() as captured:
        console.print(table)
    sys.stdout.write(_PADDING.sub("", captured.get()))


def _is_number(cell: str) -> bool:
    return cell == "-" or cell.replace(".", "").isdigit()

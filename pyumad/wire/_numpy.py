"""Tables as NumPy arrays. NumPy is an extra, so nothing imports this until it is asked for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyumad.wire import _codecs
from pyumad.wire._table import Column, Table


def column_array(column: Column) -> NDArray[Any]:
    """Integers in the smallest type that holds them; amounts as floats, NaN where unknown."""
    codec, width = column.field._codec, column.field.width
    if isinstance(codec, _codecs.Text):
        return np.array(list(column), f"U{width // 8}")
    if isinstance(codec, _codecs.Array) and not codec.element.binary:
        return np.array(list(column), _unsigned(codec.width)).reshape(len(column), codec.count)
    if codec.binary:
        return np.frombuffer(column._packed(), f"V{width // 8}").copy()
    raw = np.frombuffer(column._packed(), np.uint64)
    if isinstance(codec, _codecs.Quantity):
        amounts = [codec.amounts.get(code, np.nan) for code in range(1 << width)]
        return np.array(amounts, np.float32)[raw]
    return raw.astype(bool if isinstance(codec, _codecs.Boolean) else _unsigned(width))


def table_array(table: Table[Any]) -> NDArray[Any]:
    columns = {name: column_array(table.column(name)) for name in table.kind.FIELDS}
    layout = [(name, values.dtype, values.shape[1:]) for name, values in columns.items()]
    array = np.empty(len(table), layout)
    for name, values in columns.items():
        array[name] = values
    return array


def _unsigned(width: int) -> np.dtype[Any]:
    return np.min_scalar_type((1 << width) - 1)

"""Writing a fabric or its counters, in any of their formats."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import TYPE_CHECKING

from pyumad.errors import OptionError
from pyumad.fabric._model import Fabric

if TYPE_CHECKING:
    from pyumad.fabric._counters import Counters

# The module and the function that write each format.
FABRIC_FORMATS = {
    "json": ("_write_json", "fabric_lines"),
    "ibnetdiscover": ("_write_net", "lines"),
    "dot": ("_write_dot", "lines"),
    "slurm": ("_write_slurm", "lines"),
}
COUNTER_FORMATS = {
    "json": ("_write_json", "counter_lines"),
    "csv": ("_write_counters", "csv_lines"),
    "prometheus": ("_write_counters", "prometheus_lines"),
}


def pieces(what: Fabric | Counters, format: str) -> Iterator[str]:
    formats = FABRIC_FORMATS if isinstance(what, Fabric) else COUNTER_FORMATS
    if format not in formats:
        raise OptionError(f"the format must be one of {', '.join(formats)}, not {format!r}")
    module, function = formats[format]
    text: Iterator[str] = getattr(import_module(f"{__package__}.{module}"), function)(what)
    return text


def dumps(what: Fabric | Counters, *, format: str = "json") -> str:
    """A fabric as json, ibnetdiscover, dot or slurm; or counters as json, csv or prometheus."""
    return "".join(pieces(what, format))


def save(what: Fabric | Counters, path: str | os.PathLike[str], *, format: str = "json") -> None:
    """Write what `dumps` gives to a file. A reader sees the old file or the new, never a part."""
    write_atomically(path, pieces(what, format))


def write_atomically(path: str | os.PathLike[str], text: Iterable[str]) -> None:
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device must stay one
        with open(path, "w", encoding="utf-8") as file:
            file.writelines(text)
        return
    target = os.path.realpath(path)
    draft = f"{target}.{os.urandom(4).hex()}.tmp"
    try:
        with open(draft, "x", encoding="utf-8") as file:
            if os.path.exists(target):
                os.fchmod(file.fileno(), stat.S_IMODE(os.stat(target).st_mode))
            file.writelines(text)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        if os.path.exists(draft):
            os.unlink(draft)

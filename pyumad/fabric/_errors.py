"""What can go wrong with a topology."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pyumad.errors import Error

if TYPE_CHECKING:
    from pyumad.fabric._model import Node


class TopologyError(Error, ValueError):
    """A topology that cannot be: a GUID used twice, a port with two cables."""


class TopologyFileError(TopologyError):
    """A file cannot be read as what it should be. `line` counts from 1, if one is at fault."""

    def __init__(self, path: str, line: int | None, cause: str) -> None:
        super().__init__(f"{path}: {cause}" if line is None else f"{path}, line {line}: {cause}")
        self.path = path
        self.line = line


class UnknownNodeError(Error, LookupError):
    """No node, or no such port of it, goes by that name."""


class AmbiguousNodeError(Error, LookupError):
    """Several nodes go by that name."""

    def __init__(self, message: str, candidates: Sequence["Node"] = ()) -> None:
        super().__init__(message)
        self.candidates = tuple(candidates)

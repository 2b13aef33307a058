"""The topology model and its file formats, and the results of discovery and of counter sweeps."""

from typing import TYPE_CHECKING

from pyumad._lazy import lazy_exports

if TYPE_CHECKING:
    from pyumad.fabric._counters import Counters, Reading
    from pyumad.fabric._diff import Diff, Move, Slowdown, diff
    from pyumad.fabric._errors import TopologyError, TopologyFileError
    from pyumad.fabric._fat_tree import fat_tree
    from pyumad.fabric._files import load, load_node_names
    from pyumad.fabric._formats import dumps, save
    from pyumad.fabric._model import Fabric, Failure, Link, Node, NodePort

__all__ = [
    "Counters",
    "Diff",
    "Fabric",
    "Failure",
    "Link",
    "Move",
    "Node",
    "NodePort",
    "Reading",
    "Slowdown",
    "TopologyError",
    "TopologyFileError",
    "diff",
    "dumps",
    "fat_tree",
    "load",
    "load_node_names",
    "save",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "pyumad.fabric._counters": ["Counters", "Reading"],
        "pyumad.fabric._diff": ["Diff", "Move", "Slowdown", "diff"],
        "pyumad.fabric._errors": ["TopologyError", "TopologyFileError"],
        "pyumad.fabric._fat_tree": ["fat_tree"],
        "pyumad.fabric._files": ["load", "load_node_names"],
        "pyumad.fabric._formats": ["dumps", "save"],
        "pyumad.fabric._model": ["Fabric", "Failure", "Link", "Node", "NodePort"],
    },
)

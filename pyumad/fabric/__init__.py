"""The topology model, its file formats, discovery and counters."""

from pyumad.fabric._errors import (
    AmbiguousNodeError,
    TopologyError,
    TopologyFileError,
    UnknownNodeError,
)
from pyumad.fabric._fat_tree import fat_tree
from pyumad.fabric._files import load, load_node_names
from pyumad.fabric._model import Fabric, Failure, Link, Node, NodePort

__all__ = [
    "AmbiguousNodeError",
    "Fabric",
    "Failure",
    "Link",
    "Node",
    "NodePort",
    "TopologyError",
    "TopologyFileError",
    "UnknownNodeError",
    "fat_tree",
    "load",
    "load_node_names",
]

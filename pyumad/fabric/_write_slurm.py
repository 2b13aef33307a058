"""Writing Slurm's topology.conf, for its topology/tree plugin."""

import re
from collections import Counter
from collections.abc import Iterator

from pyumad.fabric._model import Fabric, Node
from pyumad.fabric._short_names import host_name, ranges, switch_name
from pyumad.fabric._tiers import is_host, neighbours, tiers
from pyumad.wire._names import printable


def lines(fabric: Fabric) -> Iterator[str]:
    yield "# Slurm topology.conf, written by pyumad\n"
    for failure in fabric.failures:
        yield f"# Incomplete: {_comment(failure.message)}\n"
    for node in filter(is_host, fabric.nodes):
        if host_name(node) is None:
            yield f"# Left out, as its description is no host name: {_comment(str(node))}\n"

    names = _switch_names(fabric.switches)
    below: set[Node] = set()
    for tier in tiers(fabric):
        written = []
        for switch in sorted(tier, key=names.__getitem__):
            around = list(neighbours(switch))
            hosts = {name for node in filter(is_host, around) if (name := host_name(node))}
            children = {names[node] for node in around if node in below}
            # A Slurm switch has nodes or switches under it, never both, and never nothing.
            if hosts and children:
                yield f"SwitchName={names[switch]}-hosts Nodes={','.join(ranges(hosts))}\n"
                children.add(f"{names[switch]}-hosts")
            if hosts or children:
                key = "Switches" if children else "Nodes"
                yield f"SwitchName={names[switch]} {key}={','.join(ranges(children or hosts))}\n"
                written.append(switch)
        below.update(written)


def _comment(text: str) -> str:
    # Slurm joins the next line on to one that ends in a backslash.
    return printable(text).rstrip("\\ ")


def _switch_names(switches: list[Node]) -> dict[Node, str]:
    """A distinct name for each switch, of characters that mean nothing to Slurm."""
    names = {
        switch: re.sub(r"[^A-Za-z0-9_.]+", "-", switch_name(switch)).strip("-")[:40].rstrip("-")
        for switch in switches
    }
    uses = Counter(name.removesuffix("-hosts") for name in names.values())
    return {
        switch: name if name and uses[name] == 1 else f"{name or 'switch'}-{switch.guid:016x}g"
        for switch, name in names.items()
    }

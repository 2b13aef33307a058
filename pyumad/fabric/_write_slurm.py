"""Writing Slurm's topology.conf, for its topology/tree plugin."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

from pyumad.fabric._model import Fabric, Node
from pyumad.fabric._tiers import is_host, neighbours, tiers
from pyumad.wire._names import printable

# rdma-core sets the description to "HOST DEVICE". Until then it is the firmware's, which is
# several words about the model ("MT4123 ConnectX6 Mellanox Technologies").
_HOST = re.compile(r"([A-Za-z0-9][\w.-]*)(?:\s+[\w.-]+)?", re.ASCII)
_MANAGED_SWITCH = re.compile(r"MF0;([^:]+):[^/]*(?:/U1|(/.*))?")
_NUMBERED = re.compile(r"(.*?)(\d{1,9})")


def lines(fabric: Fabric) -> Iterator[str]:
    yield "# Slurm topology.conf, written by pyumad\n"
    for failure in fabric.failures:
        yield f"# Incomplete: {_comment(failure.message)}\n"
    for node in filter(is_host, fabric.nodes):
        if _host_name(node) is None:
            yield f"# Left out, as its description is no host name: {_comment(str(node))}\n"

    names = _switch_names(fabric.switches)
    written: set[Node] = set()
    for tier in tiers(fabric):
        below = written.copy()
        for switch in sorted(tier, key=names.__getitem__):
            around = list(neighbours(switch))
            hosts = {name for node in filter(is_host, around) if (name := _host_name(node))}
            children = {names[node] for node in around if node in below}
            # A Slurm switch has nodes or switches under it, never both, and never nothing.
            if hosts and children:
                yield f"SwitchName={names[switch]}-hosts Nodes={host_list(hosts)}\n"
                children.add(f"{names[switch]}-hosts")
            if hosts or children:
                key = "Switches" if children else "Nodes"
                yield f"SwitchName={names[switch]} {key}={host_list(children or hosts)}\n"
                written.add(switch)


def _comment(text: str) -> str:
    # Slurm joins the next line on to one that ends in a backslash.
    return printable(text).rstrip("\\ ")


def _host_name(node: Node) -> str | None:
    found = _HOST.fullmatch((node.description or "").strip())
    return found[1].partition(".")[0] if found else None


def _switch_names(switches: list[Node]) -> dict[Node, str]:
    """A distinct name for each switch, of characters that mean nothing to Slurm."""
    names = {}
    for switch in switches:
        text = switch.description or ""
        if managed := _MANAGED_SWITCH.fullmatch(text):
            text = managed[1] + (managed[2] or "")
        names[switch] = re.sub(r"[^A-Za-z0-9_.]+", "-", text).strip("-")[:40].rstrip("-")
    uses = Counter(name.removesuffix("-hosts") for name in names.values())
    return {
        switch: name if name and uses[name] == 1 else f"{name or 'switch'}-{switch.guid:016x}g"
        for switch, name in names.items()
    }


def host_list(names: Iterable[str]) -> str:
    """Slurm's short form of a set of names: node[01-04,07],login."""
    plain = []
    numbered: dict[tuple[str, int], list[int]] = {}
    for name in names:
        if found := _NUMBERED.fullmatch(name):
            numbered.setdefault((found[1], len(found[2])), []).append(int(found[2]))
        else:
            plain.append(name)
    parts = sorted(plain)
    for (prefix, digits), numbers in sorted(numbered.items()):
        ranges = []
        for _, run in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]):
            first, *rest = (f"{number:0{digits}}" for _, number in run)
            ranges.append(f"{first}-{rest[-1]}" if rest else first)
        parts.append(prefix + (ranges[0] if len(numbers) == 1 else f"[{','.join(ranges)}]"))
    return ",".join(parts)

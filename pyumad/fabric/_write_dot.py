"""Writing a fabric for Graphviz: a row for each tier, with the hosts at the bottom."""

from collections import Counter
from collections.abc import Iterator

from pyumad.fabric._model import Fabric, Node
from pyumad.fabric._tiers import neighbours, tiers
from pyumad.wire._names import printable
from pyumad.wire._values import NodeType

# With more CAs than this a drawing is unreadable, so each switch's are drawn as one box.
FOLD_ABOVE = 64

_SHAPES = {NodeType.SWITCH: "box", NodeType.CA: "ellipse", NodeType.ROUTER: "diamond"}


def lines(fabric: Fabric) -> Iterator[str]:
    yield "graph fabric {\n  ranksep=2;\n  node [fontname=Helvetica];\n  edge [fontsize=9];\n"
    if fabric.failures:
        yield f"  label={_quoted(f'Incomplete: {len(fabric.failures)} failures')};\n"
    folded = _fold(fabric)
    rows = [[node for node in fabric.nodes if not node.is_switch and node not in folded]]
    rows += tiers(fabric)
    for height, row in reversed(list(enumerate(rows))):
        yield f"  subgraph tier{height} {{\n    rank=same;\n"
        for node in row:
            yield f'    "{node.guid!r}" [label={_quoted(node.name)}, shape={_SHAPES[node.type]}];\n'
        if height == 0:
            for box, count in Counter(folded.values()).items():
                yield f'    "{box}" [label="{count} CA{"s" * (count > 1)}", shape=box3d];\n'
        yield "  }\n"
    yield from _edges(fabric, folded, {n: height for height, row in enumerate(rows) for n in row})
    yield "}\n"


def _fold(fabric: Fabric) -> dict[Node, str]:
    """The box for each CA that hangs off switches alone. A CA on a slow link stays in sight."""
    cas = fabric.cas
    folded = {}
    for node in cas if len(cas) > FOLD_ABOVE else ():
        around = set(neighbours(node))
        slow = any(port.link and port.link.degraded for port in node.ports.values())
        if around and all(n.is_switch for n in around) and not slow:
            folded[node] = "CAs on " + " ".join(sorted(repr(n.guid) for n in around))
    return folded


def _edges(fabric: Fabric, folded: dict[Node, str], heights: dict[Node, int]) -> Iterator[str]:
    """An edge for each set of like cables. Graphviz puts the end that is named first on top."""
    bundles: Counter[tuple[str, str, str, bool]] = Counter()
    for link in fabric.links:
        ends = sorted((link.a.node, link.b.node), key=lambda n: (-heights.get(n, 0), n.guid))
        upper, lower = (folded.get(node) or repr(node.guid) for node in ends)
        bundles[upper, lower, f"{link.width or '?'} {link.speed or '?'}", link.degraded] += 1
    usual = Counter(rate for _, _, rate, _ in bundles).most_common(1)
    for (upper, lower, rate, degraded), count in bundles.items():
        # Labels slow the layout down greatly, so only the odd ones out get one.
        text = rate if count == 1 else f"{count} links, {rate}"
        style = f'tooltip="{text}", penwidth={min(count, 4)}'
        if degraded or rate != usual[0][0]:
            style += f', label="{text}"'
        yield f'  "{upper}" -- "{lower}" [{style}{", color=red" * degraded}];\n'


def _quoted(text: str) -> str:
    escaped = printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return f'"{escaped}"'

"""A fabric in a few words, for the top of a table or a drawing."""

from collections import Counter

from pyumad.fabric._model import Fabric, rate_text


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('ch') else 's'}"


def summary(fabric: Fabric) -> list[str]:
    """A line that counts nodes and links, and one that counts the links at each rate."""
    kinds = {"switch": fabric.switches, "CA": fabric.cas, "router": fabric.routers}
    counts = [counted(len(nodes), noun) for noun, nodes in kinds.items() if nodes]
    lines = [", ".join([*counts, counted(len(fabric.links), "link")])]
    if rates := Counter(rate_text(link) or "an unknown rate" for link in fabric.links):
        lines.append(", ".join(f"{count:,} at {rate}" for rate, count in rates.most_common()))
    return lines

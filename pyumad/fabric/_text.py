"""Names come from the nodes themselves, and must stay mere text wherever they are shown."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """The text with anything that a terminal would act on, or not show, written as an escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def route_text(route: Sequence[int]) -> str:
    """A directed route as the stock tools write it: 0,1,7."""
    return ",".join(map(str, (0, *route)))

"""Names: the addresses that a person may mean by one, and showing one safely."""

from collections.abc import Iterator
from contextlib import suppress

from pyumad.wire._codecs import parse_integer
from pyumad.wire._values import GID, GUID


def addresses(text: str) -> Iterator[int | GUID | GID]:
    """Every LID, GUID and GID that `text` can be read as. A plain int is a LID."""
    text = text.strip().lower()
    with suppress(ValueError):
        yield GID(text)
    digits = text.removeprefix("0x").replace(":", "")
    with suppress(ValueError):
        if len(digits) == 16 and "::" not in text:
            yield GUID(digits)
        else:
            number = parse_integer(text)
            yield number if 0 <= number <= 0xFFFF else GUID(number)


def printable(text: str) -> str:
    """`text` with anything that a terminal would act on, or not show, written as an escape."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)

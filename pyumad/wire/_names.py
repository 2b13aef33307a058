"""Names: the addresses and nodes that a person may mean by one, and showing one safely."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

from pyumad.wire._codecs import parse_integer
from pyumad.wire._values import GID, GUID

T = TypeVar("T")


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


def described(
    name: str, things: Iterable[T], description: Callable[[T], str | None], *, by_host: bool = True
) -> list[T]:
    """The things whose description fits `name` best.

    That is exactly; or else in any letter case and but for spaces around it; or else, with
    `by_host`, in its first word, which is usually the host's name.
    """
    wanted = name.strip().casefold()
    exact, alike, hosts = [], [], []
    for thing in things if wanted else ():
        text = description(thing) or ""
        folded = text.strip().casefold()
        if text == name:
            exact.append(thing)
        elif folded == wanted:
            alike.append(thing)
        elif by_host and folded.split(maxsplit=1)[:1] == [wanted]:
            hosts.append(thing)
    return exact or alike or hosts


def printable(text: str) -> str:
    """`text` with anything that a terminal would act on, or not show, written as an escape."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)

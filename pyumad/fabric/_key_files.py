"""Reading keys from files. No message quotes a line, since any line may hold a key."""

import os
from collections.abc import Iterator

from pyumad.fabric._errors import TopologyFileError
from pyumad.fabric._files import Path, read_text
from pyumad.smp._m_keys import MKeys, Neighbors, parse_key
from pyumad.wire._values import GUID


def load_key(path: Path) -> int:
    """Read a file that holds one key."""
    try:
        ((_, (word,)),) = _lines(path)
        return parse_key(word)
    except TopologyFileError:
        raise
    except ValueError:
        cause = "expected one key of up to 64 bits, in hexadecimal after 0x, and nothing else"
        raise TopologyFileError(os.fspath(path), None, cause) from None


def load_m_keys(path: Path, *, default: int = 0) -> MKeys:
    """Read OpenSM's `guid2mkey`: on each line a port GUID and its M_Key.

    A key on a line of its own is for all other ports, in place of `default`. OpenSM's `neighbors`
    is read too if it is in the same folder.
    """
    name = os.fspath(path)
    keys: dict[int, int] = {}  # GUID 0 stands for all other ports
    for number, words in _lines(path):
        try:
            *owner, key = words
            (guid,) = map(GUID, owner or ["0"])
            value = parse_key(key)
        except ValueError:
            cause = "expected a port GUID and its M_Key, or one M_Key, in hexadecimal after 0x"
            raise TopologyFileError(name, number, cause) from None
        if not owner and any(keys):  # taking a GUID for a key would lock us out of every node
            raise TopologyFileError(
                name, number, "a GUID without its M_Key; a key for all other ports must come first"
            )
        if keys.setdefault(guid, value) != value:
            raise TopologyFileError(name, number, "an earlier line gives that port another M_Key")
    if not keys:
        raise TopologyFileError(name, None, "it holds no keys")
    default = keys.pop(0, default)
    return MKeys(keys, default=default, neighbors=_neighbors(name) if keys else None)


def _neighbors(beside: str) -> Neighbors:
    path = os.path.join(os.path.dirname(beside), "neighbors")
    neighbors: dict[tuple[int, int], int] = {}
    for number, words in _lines(path) if os.path.exists(path) else ():
        try:
            (near, port), (far, _) = (word.split(":") for word in words)
            neighbors[GUID(near), int(port)] = GUID(far)
        except ValueError:
            cause = "expected GUID:PORT GUID:PORT, as OpenSM writes it"
            raise TopologyFileError(path, number, cause) from None
    return neighbors


def _lines(path: Path) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if words := line.partition("#")[0].split():
            yield number, words

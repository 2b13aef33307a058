"""Opening the files that describe a fabric."""

import os
import re

from pyumad.fabric._errors import TopologyFileError
from pyumad.fabric._model import Fabric
from pyumad.wire._values import GUID

# The snapshot of a subnet with every LID in use is about a quarter of this.
MAX_FILE_SIZE = 256 << 20

Path = str | os.PathLike[str]


def read_text(path: Path) -> str:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_FILE_SIZE + 1)
    except OSError as error:
        raise TopologyFileError(os.fspath(path), None, error.strerror or str(error)) from error
    if len(text) > MAX_FILE_SIZE:
        cause = f"it is over the limit of {MAX_FILE_SIZE >> 20} MiB, which no subnet needs"
        raise TopologyFileError(os.fspath(path), None, cause)
    return text


def load(path: Path) -> Fabric:
    """Read a snapshot, the output of `ibnetdiscover` (also with `-p`), or an ibsim file.

    A dump that was cut off gives what it holds, with `complete` false.
    """
    from pyumad.fabric import _net_file, _ports_file, _snapshot

    text, name = read_text(path), os.fspath(path)
    if _snapshot.recognises(text):
        return _snapshot.read(text, name)
    # Colours come from terminals, and no-break spaces from text pasted out of a web page.
    text = re.sub(r"\x1b\[[\d;]*[mK]", "", text).replace("\xa0", " ")
    reader = _ports_file if _ports_file.recognises(text) else _net_file
    fabric: Fabric = reader.read(text, name)
    if not fabric.nodes:
        cause = "it holds no nodes; expected a snapshot, ibnetdiscover's output or an ibsim file"
        raise TopologyFileError(name, None, f"{cause}, in UTF-8")
    return fabric


def load_node_names(path: Path) -> dict[GUID, str]:
    """Read a node name map: on each line a node GUID and a name, usually in double quotes.

    As in the stock tools, `#` starts a comment and the first name given for a GUID wins.
    """
    entry = re.compile(r'(?:0x)?([0-9a-f]{1,16})\s+(?:"([^"]*)".*|([^"#]+)(?:#.*)?)', re.I)
    names: dict[GUID, str] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        line = line.strip()
        if not line or line.startswith("#"):
            continue
        found = entry.fullmatch(line) if len(line) <= 1024 else None
        # Without 0x the stock tools read decimal, and a word such as "add" is not a GUID either.
        if found is None or not (line[:2].lower() == "0x" or len(found[1]) == 16):
            cause = f'expected a GUID and a name, as in 0x0002c90300337140 "leaf 1": {line[:80]!r}'
            raise TopologyFileError(os.fspath(path), number, cause)
        names.setdefault(GUID(found[1]), found[3].strip() if found[2] is None else found[2])
    return names

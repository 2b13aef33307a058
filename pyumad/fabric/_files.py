"""Opening the files that describe a fabric."""

import io
import os
import re
from collections.abc import Iterator

from pyumad.errors import OptionError
from pyumad.fabric._errors import TopologyFileError
from pyumad.fabric._model import Fabric

# The snapshot of a subnet with every LID in use is about a quarter of this.
MAX_FILE_SIZE = 256 << 20
# A few bytes declare 254 ports, and the simulator builds each. 40,000 hosts have about 280,000.
MAX_PORTS = 1_000_000
# Records are under 300 characters. The limit bounds the time that a pattern can take on a line.
MAX_LINE = 1024

Path = str | os.PathLike[str]


def file_name(path: object) -> str:
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"give the path of a file, not {path!r:.80}")
    return os.fspath(path)


def read_text(path: Path, limit: int = MAX_FILE_SIZE) -> str:
    name = file_name(path)
    try:
        with open(name, "rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise TopologyFileError(name, None, error.strerror or str(error)) from error
    if len(content) > limit:
        cause = f"it is over the limit of {limit >> 20} MiB, which no subnet needs"
        raise TopologyFileError(name, None, cause)
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", errors="replace").read()


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, stripped, without ever holding a list of them."""
    number, end = 1, 0
    for found in re.finditer(r"\S.*", text):
        number += text.count("\n", end, found.start())
        end = found.end()
        # No-break spaces come with text that is pasted out of a web page.
        yield number, found[0][:MAX_LINE].replace("\xa0", " ").rstrip()


def load(path: Path) -> Fabric:
    """Read a snapshot, the output of `ibnetdiscover` (also with `-p`), or an ibsim file.

    A dump that was cut off gives what it holds, with `complete` false.
    """
    return parse(read_text(path), os.fspath(path))


def parse(text: str, name: str) -> Fabric:
    from pyumad.fabric import _net_file, _ports_file, _snapshot

    text = re.sub(r"\x1b\[[\d;]*[mK]", "", text)  # a terminal's colours
    if _snapshot.recognises(text):
        fabric = _snapshot.read(text, name)
    else:
        fabric = (_ports_file.read if _ports_file.recognises(text) else _net_file.read)(text, name)
    if not fabric.nodes:
        cause = "it holds no nodes; expected a snapshot, ibnetdiscover's output or an ibsim file"
        raise TopologyFileError(name, None, f"{cause}, in UTF-8")
    if (ports := sum(node.port_count for node in fabric.nodes)) > MAX_PORTS:
        cause = f"its nodes have {ports:,} ports, over the limit of {MAX_PORTS:,}"
        raise TopologyFileError(name, None, cause)
    return fabric

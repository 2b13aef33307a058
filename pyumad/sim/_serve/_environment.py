"""The environment in which an unmodified program finds a served fabric."""

import os
from collections.abc import Mapping
from importlib.util import find_spec

from pyumad.errors import NoPortError


def environment(
    path: str | os.PathLike[str], host: str | int | None, base: Mapping[str, str] | None = None
) -> dict[str, str]:
    spec = find_spec(f"{__package__}._preload")
    if spec is None or spec.origin is None:
        raise NoPortError("pyumad was built without its preload library: install it again")
    library = spec.origin
    variables = dict(os.environ if base is None else base)
    variables.pop("PYUMAD_SIM", None)  # it would give each pyumad command a fabric of its own
    variables["PYUMAD_SIM_SOCKET"] = os.path.abspath(path)
    variables["PYUMAD_SIM_HOST"] = "" if host is None else str(host)
    variables.setdefault("PATH", os.defpath)
    _append(variables, "PATH", "/usr/sbin")  # the stock tools are off an ordinary user's PATH
    if " " in library:  # which would split LD_PRELOAD
        folder, library = os.path.split(library)
        _append(variables, "LD_LIBRARY_PATH", folder)
    _append(variables, "LD_PRELOAD", library)  # a sanitizer's runtime has to stay first
    return variables


def _append(variables: dict[str, str], name: str, item: str) -> None:
    items = [*variables.get(name, "").split(":"), item]
    variables[name] = ":".join(dict.fromkeys(filter(None, items)))

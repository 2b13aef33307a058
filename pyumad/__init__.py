"""InfiniBand management for Linux. Start with `pyumad.open()`."""

from typing import TYPE_CHECKING

from pyumad._lazy import lazy_exports

if TYPE_CHECKING:
    from pyumad import (
        aio,
        cm,
        engine,
        errors,
        fabric,
        multicast,
        pma,
        rmpp,
        sa,
        sim,
        smp,
        transport,
        wire,
    )
    from pyumad._port import Port, open
    from pyumad.errors import Error
    from pyumad.smp import Route
    from pyumad.transport import ports
    from pyumad.wire import (
        GID,
        GUID,
        Address,
        Method,
        Record,
        best,
        bits,
        exactly,
        greater_than,
        less_than,
    )

__all__ = [
    "GID",
    "GUID",
    "Address",
    "Error",
    "Method",
    "Port",
    "Record",
    "Route",
    "aio",
    "best",
    "bits",
    "cm",
    "engine",
    "errors",
    "exactly",
    "fabric",
    "greater_than",
    "less_than",
    "multicast",
    "open",
    "pma",
    "ports",
    "rmpp",
    "sa",
    "sim",
    "smp",
    "transport",
    "wire",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "pyumad": [
            "aio",
            "cm",
            "engine",
            "errors",
            "fabric",
            "multicast",
            "pma",
            "rmpp",
            "sa",
            "sim",
            "smp",
            "transport",
            "wire",
        ],
        "pyumad._port": ["Port", "open"],
        "pyumad.errors": ["Error"],
        "pyumad.smp": ["Route"],
        "pyumad.transport": ["ports"],
        "pyumad.wire": [
            "GID",
            "GUID",
            "Address",
            "Method",
            "Record",
            "best",
            "bits",
            "exactly",
            "greater_than",
            "less_than",
        ],
    },
)


def __dir__() -> list[str]:
    return __all__

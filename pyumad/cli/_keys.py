"""Keys come from the environment, never from arguments, which every user can see."""

import os

from pyumad.errors import OptionError
from pyumad.wire._codecs import parse_integer


def key_from(variable: str) -> int:
    try:
        return parse_integer(os.environ.get(variable) or "0")
    except ValueError:
        raise OptionError(f"{variable} must be a number, in decimal or after 0x") from None

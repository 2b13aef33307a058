from collections.abc import Sequence

from pyumad.wire import Mad

def build(template: Mad, lids: Sequence[int], ports: Sequence[int] | None) -> list[Mad]: ...

"""What an agent asks the kernel for."""

from typing import Literal, NamedTuple

RmppMode = Literal["auto", "kmod", "kernel", "user"]


class Registration(NamedTuple):
    management_class: int
    version: int
    methods: frozenset[int] = frozenset()  # requests to receive; none for a pure client
    oui: int = 0
    # Who segments and reassembles. A transport that is not the one named passes segments through
    # as they are, and so does every transport for None.
    rmpp: Literal["kmod", "kernel", "user"] | None = None

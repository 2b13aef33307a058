"""The end of a run that outlives --deadline in something other than a request."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from pyumad.errors import Error

GRACE = 2  # seconds in which to write out what there is, and then again to close the port


@contextmanager
def backstop(seconds: float) -> Iterator[None]:
    def interrupt(*_: object) -> None:
        raise Error(f"stopped, because the deadline of {seconds:g} s has passed")

    previous = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, seconds + GRACE, GRACE)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)

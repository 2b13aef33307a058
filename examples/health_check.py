"""Find the link whose errors rise fastest, trace a route across it, and take it out of service.

    python examples/health_check.py --demo     # a simulated fabric with one failing cable
    python examples/health_check.py            # this host's fabric; changes nothing
    python examples/health_check.py --apply    # and disables the link

The exit status is 4 if such a link was found, and 3 if none was but some ports went unread.
"""

import argparse
import sys
import time
from collections.abc import Callable

import pyumad
from pyumad.fabric import Hop, NodePort, findings

# Only what blames a cable. Discards, for one, are a sign of trouble somewhere else.
THRESHOLDS = {"errors": None, "symbol_errors": 10, "rcv_errors": 10, "link_error_recoveries": 0}


def check(port: pyumad.Port, wait: Callable[[], object], *, apply: bool) -> int:
    fabric = port.discover()
    before = port.counters(fabric)
    wait()
    counters = port.counters(fabric).since(before)
    # A saturated counter is a finding too, but no proof that the link is failing now.
    rising = [f for f in findings(counters, THRESHOLDS) if f.is_increase and f.amount > f.threshold]
    if not rising:
        print(f"No errors are rising on the {len(counters)} ports that were read.")
        return 0 if counters.complete else 3

    worst = max(rising, key=lambda each: each.amount)
    print(f"{worst.port}: {worst.counter} rose by {worst.amount}")
    # A host that is cut off cannot be told to come back, so act on the switch's end.
    end = worst.port if worst.port.node.is_switch else worst.port.remote or worst.port
    print("A route across it:", " > ".join(hop.node.name for hop in route_through(port, end)))

    change = port.link.disable(end, dry_run=not apply)
    print(f"Disabled {end}" if change.applied else f"Would disable {end}; give --apply to do so")
    return 4


def route_through(port: pyumad.Port, end: NodePort) -> list[Hop]:
    """The switch's own table tells which destinations use the port."""
    lids = [lid for lid, number in port.routes(end.node).ports.items() if number == end.number]
    return port.trace(end.node, lids[0]) if lids else []


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--apply", action="store_true", help="really disable the link")
    parser.add_argument("--seconds", type=float, default=10, help="how long to watch")
    parser.add_argument("--demo", action="store_true", help="use a simulated fabric")
    options = parser.parse_args()
    sim = pyumad.sim.Simulation("demo") if options.demo else None

    def wait() -> None:
        if sim:
            sim.set_counters("leaf2", 6, symbol_errors=1873 + 250)
        else:
            time.sleep(options.seconds)

    try:
        with pyumad.open(sim=sim) as port:
            return check(port, wait, apply=options.apply)
    except pyumad.Error as error:
        sys.exit(str(error))


if __name__ == "__main__":
    sys.exit(main())

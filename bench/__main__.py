"""Run every benchmark module, or those named: `python -m bench round_trips tables`.

A benchmark is a module of this package, with no leading underscore, whose `measure()` yields
`Figure`s. The exit status is 1 if a target is missed.
"""

import pkgutil
import sys
from importlib import import_module

import bench

available = [m.name for m in pkgutil.iter_modules(bench.__path__) if not m.name.startswith("_")]
if unknown := set(sys.argv[1:]) - set(available):
    sys.exit(f"no benchmark {', '.join(sorted(unknown))}; there are {', '.join(available)}")

missed = False
for name in sys.argv[1:] or available:
    module = import_module(f"bench.{name}")
    print(f"\n{name}: {(module.__doc__ or '').splitlines()[0]}", flush=True)
    for figure in module.measure():
        print(figure, flush=True)
        missed |= not figure.met
sys.exit(missed)

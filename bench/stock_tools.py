"""Debian's ibnetdiscover on our served fabric, against the same program on ibsim."""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import pyumad
from bench._figure import Figure
from tests.rigs.ibsim import Ibsim
from tests.rigs.served import Served

HOSTS, RUNS = 648, 9


def measure() -> Iterator[Figure]:
    topology = pyumad.fabric.fat_tree(HOSTS)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "fat-tree.topo")
        pyumad.fabric.save(topology, path, format="ibnetdiscover")
        with Served(path) as served, Ibsim(path) as ibsim:

            def milliseconds(command: list[str], environment: dict[str, str]) -> float:
                start = time.perf_counter()
                out = subprocess.run(
                    command, env=environment, cwd=folder, capture_output=True
                ).stdout
                elapsed = time.perf_counter() - start
                assert out.count(b"\nCa\t") + out.count(b"\nSwitch\t") == len(topology.nodes)
                return 1000 * elapsed

            sides = [
                (["ibnetdiscover"], served.environment()),
                (["ibsim-run", "ibnetdiscover"], ibsim.env),
            ]
            rounds = [[milliseconds(*side) for side in sides] for _ in range(RUNS + 1)]
    ours, peer = map(median, zip(*rounds[1:], strict=True))
    yield Figure(f"{HOSTS} hosts", ours, peer, "ms", at_most=3.0)

"""The guest's own kernel, for tests that run inside."""

import subprocess
import time
from collections import Counter
from pathlib import Path

from tests.rigs.guest import INSIDE

ADAPTERS = Path("/sys/class/infiniband")
PATIENCE = 60  # seconds; generous, as an emulated CPU on a busy host is very slow


def sh(*command, **options):
    """A command's stdout. If it fails, so does the test, with its stderr."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout


def load(module, *parameters):
    """Load a module of ours or of the kernel's, unless it is loaded."""
    assert INSIDE, "kernel modules are loaded in the guest only"
    if not Path("/sys/module", module).exists():
        sh("modprobe", module, *parameters)


def unload(*modules):
    assert INSIDE, "kernel modules are unloaded in the guest only"
    for module in modules:
        if Path("/sys/module", module).exists():
            sh("rmmod", module)


def until(condition, what, *, patience=PATIENCE):
    """Poll until `condition()` gives something true, and give that."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {patience} s for {what}"
        time.sleep(0.05)
    return value


def umad_device(ca, port=1):
    for entry in Path("/sys/class/infiniband_mad").glob("umad*"):
        if [(entry / name).read_text().strip() for name in ("ibdev", "port")] == [ca, str(port)]:
            return f"/dev/infiniband/{entry.name}"
    raise LookupError(f"{ca} port {port} has no umad device")


def hca_counters(ca, port=1):
    """Those of pyumad_hca's counters that are not zero."""
    files = (ADAPTERS / f"{ca}/ports/{port}/hw_counters").glob("?x_*")
    return {file.name: count for file in files if (count := int(file.read_text()))}


def allocations_by_stack(*modules):
    """How many kmalloc objects exist for each allocating stack that has one of these modules."""
    marks = [f"[{module}]" for module in modules]
    traces = Path("/sys/kernel/debug/slab").glob("kmalloc-*/alloc_traces")
    entries = [entry for trace in traces for entry in trace.read_text().split("\n\n")]
    ours = [entry for entry in entries if any(mark in entry for mark in marks)]
    # The directory cache keeps the names of removed sysfs files, and a stack from a module's freed
    # init section is put down to whichever module came to lie there.
    # A slab's table of cgroups is made by whoever is first charged in it, and lasts with the slab.
    noise = "__kernfs_new_node", "do_one_initcall", "alloc_slab_cgroups", "alloc_slab_obj_exts"
    counts = Counter()
    for entry in ours:
        if not any(word in entry for word in noise):
            summary, _, stack = entry.strip().partition("\n")
            counts[stack] += int(summary.split()[0])
    return counts


def live_allocations(*modules):
    return allocations_by_stack(*modules).total()

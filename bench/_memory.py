"""This process's memory, as Linux counts it."""

import re
from pathlib import Path


def resident(which: str) -> int:
    """In bytes: "VmRSS" for now, or "VmHWM" for the peak."""
    return 1024 * int(re.findall(rf"{which}:\s*(\d+)", Path("/proc/self/status").read_text())[0])

"""A short, seeded run of what `make fuzz` runs for ten minutes."""

import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.mark.skipif(not shutil.which("clang"), reason="needs clang and libclang-rt-dev")
def test_state_machine_survives_libfuzzer(tmp_path):
    command = ["make", "-C", Path(__file__).parent, "RUNS=20000", "SEED=1", f"BUILD={tmp_path}"]
    fuzzer = subprocess.run(command, capture_output=True, text=True)
    assert fuzzer.returncode == 0, fuzzer.stderr[-4000:]
    assert "Done 20000 runs" in fuzzer.stderr

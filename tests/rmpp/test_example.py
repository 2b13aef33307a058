import subprocess
import sys


def test_the_vendor_example_moves_16_mib_each_way(pytestconfig):
    command = [sys.executable, pytestconfig.rootpath / "examples/vendor_client.py"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert f"stored {2**24} bytes and gave them all back" in done.stdout

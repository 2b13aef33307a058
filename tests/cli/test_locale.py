import os
import subprocess
import sys


def test_a_name_that_the_locale_cannot_write_is_escaped(tmp_path):
    file = tmp_path / "fabric.net"
    file.write_text('Hca 1 "nœud"\n[1] "s"[1]\n\nSwitch 2 "s"\n[1] "nœud"[1]\n', encoding="utf-8")
    command = [sys.executable, "-m", "pyumad", "--sim", file, "sa", "nodes"]
    shown = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert rb"n\u0153ud" in shown

"""CI counts on --no-skips, so it is tested too."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(("options", "status"), [([], 0), (["--no-skips"], 1)])
def test_a_skip_fails_only_under_no_skips(tmp_path, options, status):
    shutil.copy(Path(__file__).with_name("conftest.py"), tmp_path)
    (tmp_path / "test_it.py").write_text("import pytest\ndef test_it(): pytest.skip('no rig')\n")
    done = subprocess.run([sys.executable, "-m", "pytest", *options], cwd=tmp_path)
    assert done.returncode == status

"""The pytest plugin, as a project that has installed pyumad meets it."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from pyumad import Method, Record, bits
from pyumad.errors import NoAnswerError
from pyumad.testing import mads
from pyumad.wire import NodeInfo, NodeRecord
from tests.rigs.ibsim import PYUMAD, ROOT

FAILING = """
import pytest
from pyumad.testing import mads
from pyumad.wire import PathRecord

@pytest.mark.ib_fabric(seed=41)
def test_loses_an_answer(ib_fabric, ib_port):
    ib_fabric.faults.drop(mads(PathRecord, response=True))
    assert ib_port.sa.path(dlid=2).dlid == 3

def test_reads(ib_port):
    assert ib_port.sa.path(dlid=2).dlid == 3
"""


@pytest.fixture
def project(tmp_path):
    def run(source, *arguments, under=()):
        (tmp_path / "test_it.py").write_text(source)
        command = [*under, sys.executable, "-m", "pytest", "-q", "-rs", "-p", "no:hypothesispytest"]
        environment = os.environ | {"PYTHONPATH": str(ROOT), "COLUMNS": "200"}
        done = subprocess.run(
            [*command, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        return done.stdout + done.stderr

    return run


def test_a_project_that_does_not_use_it_imports_none_of_the_library(project):
    source = """
import sys
def test_modules():
    ours = {name for name in sys.modules if name.startswith("pyumad")}
    assert ours == {"pyumad", "pyumad._lazy", "pyumad.testing"}
"""
    assert "1 passed" in project(source)


def test_a_failure_shows_its_seed_and_its_ladder(project):
    out = project(FAILING, "-k", "loses")
    assert "demo, seed 41: repeat with --ib-seed=41" in out
    assert re.findall(r"\|([-<x])-+ (\w+) PathRecord -+([->])\|", out) == [
        ("-", "Get", ">"),
        ("x", "GetResp", "-"),
        ("-", "Get", ">"),
        ("<", "GetResp", "-"),
    ]


def test_a_random_seed_is_shown_and_repeats_the_run(project):
    source = """
import pytest
@pytest.mark.ib_fabric(loss=0.3)
def test_lossy(ib_open):
    port = ib_open(retries=50)
    assert not [port.sa.path(dlid=2) for _ in range(10)]
"""

    def account(seed):
        return re.search(r"demo, seed (\d+)(.*)\n1 failed", project(source, seed), re.S).groups()

    seed, ladders = account("--ib-seed=random")
    assert int(seed)
    assert account(f"--ib-seed={seed}") == (seed, ladders)


def test_markers_combine_and_find_a_file_beside_the_test(project, tmp_path):
    (tmp_path / "deep").mkdir()
    shutil.copy(ROOT / "tests/data/opensm/cases.net", tmp_path / "deep")
    (tmp_path / "deep/test_deep.py").write_text("""
import pytest
pytestmark = pytest.mark.ib_fabric("cases.net", host="H1")

@pytest.mark.ib_fabric(host="H2")
def test_nearest(ib_port, ib_open):
    assert (ib_port.local.description, ib_open("H1").local.description) == ("H2", "H1")

@pytest.mark.ib_fabric(los=0.1)
def test_misspelt(ib_port):
    pass
""")
    out = project("", "--strict-markers")
    assert "1 passed, 1 error" in out
    assert "the ib_fabric marker takes a spec, and host=, seed=, loss=" in out


def test_on_a_device_the_example_runs_but_for_what_injects_faults(project):
    example = (ROOT / "examples/test_fabric.py").read_text()
    device = [*PYUMAD, "sim", "run", "fat-tree:8", "--"]
    assert "1 passed, 5 skipped" in project(example, "--ib-device", "auto", under=device)


def test_on_a_device_a_failure_shows_the_captured_ladder(project):
    device = [*PYUMAD, "sim", "run", "demo", "--"]
    out = project(FAILING, "--ib-device", "sim0:1", under=device)
    assert "1 failed, 1 skipped" in out
    assert re.search(r"the real device sim0:1\n.*Get PathRecord.*GetResp PathRecord", out, re.S)


def test_an_attribute_is_chosen_by_its_class_as_well_as_its_number(ib_fabric, ib_port):
    assert NodeInfo.ATTRIBUTE == NodeRecord.ATTRIBUTE
    ib_fabric.faults.drop(mads(NodeInfo, method=Method.GET, dlid=2), count=None)
    assert ib_port.sa.get(NodeRecord, lid=2).description == "gpu1"
    assert ib_port.smp.get(NodeInfo, 3).node_guid == 0x100004
    with pytest.raises(NoAnswerError):
        ib_port.smp.get(NodeInfo, 2)


def test_a_users_own_attribute_can_be_chosen(ib_fabric, ib_port):
    class Reading(Record, attribute=NodeInfo.ATTRIBUTE):
        value: int = bits(32)

    fault = ib_fabric.faults.drop(mads(Reading), count=None)
    ib_port.smp.get(NodeInfo, 2)
    with ib_port.register(0x09) as agent:
        agent.send(2, Method.SEND, Reading.ATTRIBUTE, bytes(Reading(value=1)))
    assert fault.hits == 1


def test_a_program_with_its_own_environment_is_still_on_the_fabric(ib_fabric, ib_run):
    script = "echo $WORD; cat /sys/class/infiniband/sim0/node_desc"
    assert ib_run("sh", "-c", script, host="gpu3", env={"WORD": "hi"}).stdout == "hi\ngpu3\n"
    ib_fabric.advance(86_400)  # the clock skips again

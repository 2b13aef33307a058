"""Every test in this folder runs inside the QEMU guest. docs/kernel.md describes the rig."""

from pathlib import Path

import pytest

from tests.rigs.guest import INSIDE
from tests.rigs.guest.relay import relay_tests


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    yield  # -k and -m choose first
    if not INSIDE:
        relay_tests(config, items, Path(__file__).parent)

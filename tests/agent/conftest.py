import asyncio
import inspect
import logging

import pytest

import pyumad
from pyumad.sim import Simulation
from tests.rigs.agents import SM_KEY


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Run a test that is a coroutine."""
    test = pyfuncitem.obj
    if not inspect.iscoroutinefunction(test):
        return None
    names = inspect.signature(test).parameters
    asyncio.run(test(**{name: pyfuncitem.funcargs[name] for name in names}))
    return True


@pytest.fixture
def sim():
    return Simulation("demo", realtime=True)


@pytest.fixture
def observer(sim):
    with pyumad.open(sim=sim, sim_host="storage1", sm_key=SM_KEY, timeout=0.1) as port:
        yield port


@pytest.fixture
def log(caplog):
    caplog.set_level(logging.INFO, "pyumad")
    return caplog

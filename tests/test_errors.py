import pickle

import pytest

import pyumad
from pyumad.errors import AmbiguousNodeError, NoAnswerError
from pyumad.wire import NodeInfo


def test_an_error_with_parameters_of_its_own_crosses_to_another_process():
    error = AmbiguousNodeError("x", [1, 2])
    twin = pickle.loads(pickle.dumps(error))
    assert (type(twin), str(twin), twin.candidates) == (AmbiguousNodeError, str(error), (1, 2))


def test_a_requests_error_crosses_with_its_request():
    with pyumad.open(sim="demo") as port, pytest.raises(NoAnswerError) as caught:
        port.smp.get(NodeInfo, 999)
    twin = pickle.loads(pickle.dumps(caught.value))
    assert (str(twin), twin.address.lid) == (str(caught.value), 999)

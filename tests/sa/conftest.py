from tests.multicast.conftest import open_host, port, sim

__all__ = ["open_host", "port", "sim"]

import contextlib

import pytest
from noise_peer import SHARED
from running_daemons import scratch
from tunnel_rig import Rig


@pytest.fixture
def stack(tmp_path):
    """Works in a directory with keys, and stops whatever is put on it after the test."""
    with scratch(tmp_path) as stack:
        yield stack


@pytest.fixture
def rig(tmp_path_factory):
    """Starts daemons with one tunnel each, and stops them after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda role, mode=SHARED, more="": Rig(stack, tmp_path_factory.mktemp("t"), role, mode, more)

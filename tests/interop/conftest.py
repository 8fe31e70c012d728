import contextlib

import pytest
from noise_peer import SHARED
from tunnel_rig import Rig


@pytest.fixture
def rig(tmp_path_factory):
    """Starts daemons with one tunnel each, and stops them after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda role, mode=SHARED, more="": Rig(stack, tmp_path_factory.mktemp("t"), role, mode, more)

"""Allocations fail at random in two daemons. That may cost any connection, and nothing else."""

import contextlib
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from apps import Script
from running_daemons import EveryMode, Target, scratch, wait_until
from sockets import connect, in_background, reset

BUILD = Path(os.environ["GCMCRYPT_BUILD"])
CALLS = int(os.environ.get("CALLS", 200))
SIZE = 20000


def echo(connection):
    try:
        Script(connection).echo()
        connection.close()
    except OSError:
        reset(connection)


def serve(target):
    with contextlib.suppress(OSError):
        while True:
            in_background(echo, target.listener.accept()[0])


def call(address):
    """A connection that hangs raises TimeoutError."""
    try:
        with connect(address) as connection:
            script = Script(connection)
            script.send(SIZE)
            script.read(SIZE)
            assert script.received == SIZE, "a cut stream ended cleanly"
            return "whole"
    except (ConnectionResetError, BrokenPipeError):
        return "reset"


def test_failed_allocations_cost_connections_and_never_the_daemon(tmp_path):
    if "GCMCRYPT_SANITIZERS:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text():
        pytest.skip("a sanitizer has an allocator of its own")
    with scratch(tmp_path) as stack, open(tmp_path / "odds", "wb", buffering=0) as odds:
        odds.write(b"\0")
        target = Target(stack)
        in_background(serve, target)
        preload = ["env", f"LD_PRELOAD={BUILD}/tests/faults/libscarce_memory.so", "SCARCE_MEMORY=odds"]
        rig = EveryMode(stack, target, preload, connect_timeout=2, handshake_timeout=5, heartbeat=2)

        os.pwrite(odds.fileno(), bytes([200]), 0)
        with ThreadPoolExecutor(8) as pool:
            outcomes = Counter(pool.map(call, rig.entrances * CALLS))
        os.pwrite(odds.fileno(), b"\0", 0)

        assert outcomes["whole"] and outcomes["reset"]
        assert [daemon.process.poll() for daemon in rig.daemons] == [None, None]
        for address in rig.entrances:
            wait_until(lambda address=address: call(address) == "whole")
        rig.await_rest()

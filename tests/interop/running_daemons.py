"""Keys, targets and a pair of daemons in every mode, for tests that disturb a running daemon."""

import contextlib
import os
import time

from daemons import Daemon, free_address, wait_until
from file_format import bech32, public_of
from sockets import PATIENCE, listen

SHARED_KEY, SERVER_KEY, ALICE_KEY, BOB_KEY = (os.urandom(32) for _ in range(4))


def public(key):
    return bech32("gcm", public_of(key))


@contextlib.contextmanager
def scratch(directory):
    """Works in a directory with the keys, and yields a stack for whatever must be stopped."""
    for name, kind, key in (
        ("shared", "SHARED", SHARED_KEY),
        ("server", "SECRET", SERVER_KEY),
        ("alice", "SECRET", ALICE_KEY),
    ):
        (directory / f"{name}.key").touch(0o600)
        (directory / f"{name}.key").write_text(bech32(f"GCM-{kind}-KEY-", key))
    with contextlib.chdir(directory), contextlib.ExitStack() as stack:
        yield stack


class Target:
    def __init__(self, stack):
        self.stack = stack
        self.listener = stack.enter_context(listen("127.0.0.1:0"))
        self.listener.settimeout(PATIENCE)
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"

    def accept(self):
        connection = self.stack.enter_context(self.listener.accept()[0])
        connection.settimeout(PATIENCE)
        return connection


def server_table(address, target, **more):
    return {"name": "t", "mode": "server", "listen": address, "connect": target.address, **more}


class EveryMode:
    """Two daemons, with three tunnels on one port: one that fails over, one with spares, one in reverse."""

    def __init__(self, stack, target, wrapper=(), upgrade_from=None, **more):
        port, plain, spared, exposed, dead = (free_address() for _ in range(5))
        alice = {"keys": ["alice.key"], "peers": [public(SERVER_KEY)]}
        server = {"keys": ["server.key"], "peers": [public(ALICE_KEY)]}
        far = [
            server_table(port, target, name="plain"),
            server_table(port, target, name="spared", service="s", **server),
            {"name": "reverse", "mode": "relay", "listen": port, "expose": exposed, "service": "r", **server},
        ]
        near = [
            {
                "name": "plain",
                "mode": "client",
                "listen": plain,
                "connect": [dead, port],
                "post_quantum": "off",
            },
            {"name": "spared", "mode": "client", "listen": spared, "connect": port, "service": "s", **alice},
            {
                "name": "reverse",
                "mode": "agent",
                "relay": port,
                "connect": target.address,
                "service": "r",
                **alice,
            },
        ]
        near[1]["spare_connections"] = 2
        self.port, self.entrances = port, (plain, spared, exposed)
        self.daemons = [
            Daemon(
                stack, name, *(table | more for table in tables), wrapper=wrapper, upgrade_from=upgrade_from
            )
            for name, tables in (("far", far), ("near", near))
        ]
        wait_until(self.has_only_spares)
        # The daemon may not have closed the control connection yet.
        self.idle_descriptors = [
            min(time.sleep(0.02) or d.descriptors() for _ in range(10)) for d in self.daemons
        ]

    def has_only_spares(self):
        return all(d.holds() == 0 and sum(d.spares()) == 6 for d in self.daemons)

    def await_rest(self):
        wait_until(self.has_only_spares)
        for daemon, idle in zip(self.daemons, self.idle_descriptors, strict=True):
            wait_until(lambda daemon=daemon, idle=idle: daemon.descriptors() <= idle)

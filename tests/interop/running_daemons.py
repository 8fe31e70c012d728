"""Daemons and targets on loopback, for tests that disturb a running daemon."""

import contextlib
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from file_format import bech32, public_of

sys.path.append(str(Path(__file__).parents[1] / "helpers"))
from sockets import PATIENCE, listen  # noqa: E402

SHARED_KEY, SERVER_KEY, ALICE_KEY, BOB_KEY = (os.urandom(32) for _ in range(4))
OWN_CLAIMS = tempfile.TemporaryDirectory()
PORT_CLAIMS = Path(os.environ.get("GCMCRYPT_PORT_CLAIMS", OWN_CLAIMS.name))


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def public(key):
    return bech32("gcm", public_of(key))


class Daemon:
    def __init__(self, stack, name, *tunnels, wrapper=(), settings=None):
        self.name, self.tunnels, self.settings = name, list(tunnels), settings or {}
        self.configure(threads=2)
        with open(f"{name}.log", "wb") as log:
            self.process = subprocess.Popen([*wrapper, "gcmcryptd", "-c", f"{name}.toml"], stderr=log)
        stack.callback(self.stop)
        wait_until(lambda: "ready: " in self.log() or self.process.poll() is not None)
        self.pid = self.status()["pid"]

    def configure(self, threads):
        lines = ["[daemon]", f'control = "{self.name}.control"', f"threads = {threads}"]
        lines += [f"{key} = {json.dumps(value)}" for key, value in self.settings.items()]
        for tunnel in self.tunnels:
            settings = {
                "keys": ["shared.key"],
                "connect_timeout": PATIENCE,
                "handshake_timeout": PATIENCE,
                "max_connections": 1000,
                **tunnel,
            }
            lines += ["[[tunnel]]", *(f"{key} = {json.dumps(value)}" for key, value in settings.items())]
        Path(f"{self.name}.toml").write_text("\n".join(lines))

    def control(self, *command):
        words = ["gcmcryptd", "-c", f"{self.name}.toml", *command]
        return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout

    def upgrade(self, threads=3):
        self.configure(threads)
        return self.control("upgrade")

    def status(self):
        return json.loads(self.control("status", "--json", "--connections"))

    def holds(self):
        return sum(self.status()["connections_by_thread"])

    def descriptors(self):
        # Only root may list an undumpable process's, but since Linux 6.2 the folder's size is their number.
        return os.stat(f"/proc/{self.pid}/fd").st_size or len(os.listdir(f"/proc/{self.pid}/fd"))

    def log(self):
        return Path(f"{self.name}.log").read_text()

    def stop(self):
        if self.process.poll() is None:
            os.kill(getattr(self, "pid", self.process.pid), 9)
        self.process.wait()
        print(self.name, self.log()[-2000:])
        _, sanitizer, report = self.log().partition("Sanitizer")
        assert not sanitizer, report[:8000]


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


def free_address():
    """Picks and claims a port as free_port does in helpers/common.bash."""
    while True:
        port = random.randrange(10000, 32000)
        address = f"127.0.0.1:{port}"
        # Claimed first, so that this trial never holds a port that another suite is about to bind.
        with contextlib.suppress(OSError):
            (PORT_CLAIMS / f"port-{port}").mkdir()
            with listen(address):
                return address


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

    def __init__(self, stack, target, wrapper=(), **more):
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
            Daemon(stack, name, *(table | more for table in tables), wrapper=wrapper)
            for name, tables in (("far", far), ("near", near))
        ]
        wait_until(self.has_only_spares)
        # The daemon may not have closed the control connection yet.
        self.idle_descriptors = [
            min(time.sleep(0.02) or d.descriptors() for _ in range(10)) for d in self.daemons
        ]

    def has_only_spares(self):
        return all(
            d.holds() == 0 and sum(t["spares"] for t in d.status()["tunnels"]) == 6 for d in self.daemons
        )

    def await_rest(self):
        wait_until(self.has_only_spares)
        for daemon, idle in zip(self.daemons, self.idle_descriptors, strict=True):
            wait_until(lambda daemon=daemon, idle=idle: daemon.descriptors() <= idle)

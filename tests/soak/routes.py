"""The client and the server under test: their tunnels, keys and reloads, and what they hold."""

import asyncio
import statistics
import subprocess
import time

from daemons import Daemon, free_address, wait_until
from links import reserve
from sockets import PATIENCE, socks_request

# Four of these must outlast the wire's longest stall, with time to spare for a busy machine.
HEARTBEAT = 2


async def run(*command):
    """Returns the exit code and the output."""
    process = await asyncio.create_subprocess_exec(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    output, _ = await asyncio.wait_for(process.communicate(), PATIENCE)
    return process.returncode, output.decode().strip()


async def comes_true(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(0.05)
    return condition()


async def make_key(path, shared):
    """Returns the public key, if it has one."""
    code, _ = await run("gcmcrypt", "keygen", *(["--shared"] if shared else []), "-o", path)
    assert code == 0, f"keygen exited with {code}"
    return None if shared else (await run("gcmcrypt", "pubkey", path))[1]


class Route:
    """A tunnel in each daemon: caller -> client -> [wire ->] server -> target.

    In a reverse one, the client is an agent and the server a relay: caller -> server -> client -> target.
    With failover, each end prefers an address at which nobody listens. By name, callers speak SOCKS.
    One that resumes has a wire that is lost again and again.
    """

    def __init__(
        self,
        name,
        shared,
        has_wire=False,
        spares=0,
        reverse=False,
        failover=False,
        by_name=False,
        resumes=False,
    ):
        self.name = name
        self.shared = shared
        self.spares = spares
        self.reverse = reverse
        self.resumes = resumes
        self.socks_request = socks_request("device", 22) if by_name else b""
        self.dead = reserve() if failover else None
        self.client, self.server, self.target = reserve(), reserve(), reserve()
        self.wire = reserve() if has_wire or resumes else None
        self.keys = {}  # the client's or the shared ones, newest first: each file, and its public key
        self.server_public = None
        self.key_generation = 0  # connections that begin now have this key or a newer one

    async def add_key(self):
        if not self.shared and not self.server_public:
            self.server_public = await make_key(f"{self.name}-server.key", shared=False)
        path = f"{self.name}-{self.key_generation + 1}.key"
        self.keys = {path: await make_key(path, self.shared), **self.keys}

    def drop_old_keys(self):
        self.keys = dict([next(iter(self.keys.items()))])

    def table(self, mode):
        def text(end):
            return "{}:{}".format(*end.getsockname())

        def choice(end):
            return [text(self.dead), text(end)] if self.dead else text(end)

        if mode == "server" and self.reverse:
            values = {"mode": "relay", "listen": text(self.server), "expose": text(self.client)}
        elif mode == "server":
            values = {"mode": mode, "listen": text(self.server), "connect": choice(self.target)}
        elif self.reverse:
            values = {
                "mode": "agent",
                "relay": choice(self.wire or self.server),
                "connect": choice(self.target),
            }
        else:
            values = {"mode": mode, "listen": text(self.client), "connect": choice(self.wire or self.server)}
        if mode == "client":
            values |= {"spare_connections": self.spares}
        if self.resumes:
            # An ABORT may be lost with its wire, and the target must then hear before its patience ends.
            values |= {"resume_timeout": PATIENCE // 2}
        values |= {"name": self.name}
        values |= {"heartbeat": HEARTBEAT, "keys": list(self.keys)}
        if not self.shared and mode == "server":
            values |= {"keys": [f"{self.name}-server.key"], "peers": list(self.keys.values())}
        elif not self.shared:
            values |= {"peers": [self.server_public]}
        if self.socks_request and mode == "server":
            values |= {"socks": values.pop("expose"), "peers": [f"{key} device" for key in values["peers"]]}
        elif self.socks_request:
            values |= {"ports": {22: values.pop("connect")}}
        return values


class End(Daemon):
    """The client or the server. Its commands do not block the event loop."""

    def __init__(self, stack, program, mode, routes):
        self.routes = routes
        self.changing = asyncio.Lock()
        self.idle_descriptors = 0
        self.memory_samples = []
        super().__init__(stack, mode, settings={"metrics": free_address()}, defaults={}, program=program)

    def configure(self, threads=None, extra=""):
        self.tunnels = [route.table(self.name) for route in self.routes]
        super().configure(threads, extra)

    def count_idle_descriptors(self):
        wait_until(lambda: self.spares() == [r.spares for r in self.routes], f"the {self.name} lacks spares")
        wait_until(lambda: any(t["connections"] for t in self.status()["tunnels"]), "UDP has no wire")
        self.idle_descriptors = self.descriptors()

    async def change(self, command, threads=None, extra=""):
        """Reloads or upgrades, and returns the command's exit code."""
        async with self.changing:
            self.configure(threads, extra)
            code, _ = await run(*self.command(command))
            self.configure()
            return code

    async def drain(self):
        """Returns the exit code, or None if it would not go."""
        self.process.terminate()
        await comes_true(lambda: not self.is_running(), PATIENCE)
        return self.process.returncode

    def resumes(self, route):
        name = f'gcmcrypt_resumes_total{{tunnel="{route.name}"}} '
        return next(int(line.removeprefix(name)) for line in self.metrics() if line.startswith(name))

    def sample_memory(self):
        self.memory_samples.append(self.memory("RssAnon") / 2**20)

    def memory_by_quarter(self):
        """The median MiB in each quarter of the run."""
        count = len(self.memory_samples)
        quarters = (self.memory_samples[count * i // 4 : count * (i + 1) // 4 + 1] for i in range(4))
        return [statistics.median(quarter) for quarter in quarters]

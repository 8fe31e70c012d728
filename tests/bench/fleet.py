#!/usr/bin/env python3
"""Measures a relay with thousands of idle agents, and a connection by name there against one with five.

Usage: fleet.py [--program GCMCRYPTD] [--agents N] [--spares N] [--idle SECONDS]
Each agent is a tunnel with a key of its own, and a thousand share a process. All is on loopback.
"""

import argparse
import contextlib
import os
import re
import socket
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path += [str(Path(__file__).resolve().parents[1] / folder) for folder in ("helpers", "interop")]

from daemons import Daemon, free_address, wait_until
from file_format import bech32, public_of
from scale import BUILD, cpu_seconds, peak_mib
from sockets import connect, listen, socks_reply, socks_request

AGENTS_IN_A_PROCESS = 1000
FEW = 5
CONNECTIONS = 1000


def make_key(name: str) -> str:
    secret = os.urandom(32)
    Path(name).touch(0o600)
    Path(name).write_text(bech32("GCM-SECRET-KEY-", secret))
    return str(bech32("gcm", public_of(secret)))


class Fleet:
    def __init__(
        self, stack: contextlib.ExitStack, options: argparse.Namespace, size: int, target: str
    ) -> None:
        self.stack, self.program, self.size, self.spares = stack, options.program, size, options.spares
        self.name, self.port, self.socks, self.metrics = (
            f"relay{size}",
            free_address(),
            free_address(),
            free_address(),
        )
        agent = {"mode": "agent", "relay": self.port, "ports": {22: target}, "spare_connections": self.spares}
        agent |= {"peers": [make_key(f"{self.name}.key")]}
        lines = (f"{make_key(f'{size}-{n}.key')} device-{n}\n" for n in range(size))
        Path(f"{self.name}.peers").write_text("".join(lines))
        self.relay = self.start_relay()
        for first in range(0, size, AGENTS_IN_A_PROCESS):
            numbers = range(first, min(first + AGENTS_IN_A_PROCESS, size))
            tunnels = (agent | {"name": f"t{n}", "keys": [f"{size}-{n}.key"]} for n in numbers)
            Daemon(stack, f"agents{size}-{first}", *tunnels, threads=1, defaults={}, program=self.program)
        wait_until(self.is_complete, "the agents did not all come")

    def start_relay(self) -> Daemon:
        table = {"name": "fleet", "mode": "relay", "listen": self.port, "socks": self.socks}
        table |= {"keys": [f"{self.name}.key"], "peers_file": f"{self.name}.peers"}
        settings = {"metrics": self.metrics}
        return Daemon(self.stack, self.name, table, settings=settings, defaults={}, program=self.program)

    def is_complete(self) -> bool:
        time.sleep(0.1)
        return f'gcmcrypt_peers_online{{tunnel="fleet"}} {self.size}' in self.relay.metrics()

    def time_a_connection(self, number: int, target: socket.socket) -> float:
        request = socks_request(f"device-{number * 7919 % self.size}", 22)
        began = time.perf_counter()
        with connect(self.socks) as application:
            application.sendall(request)
            if reply := socks_reply(application):
                raise SystemExit(f"the relay answered {reply}")
            seconds = time.perf_counter() - began
            target.accept()[0].close()
            application.recv(1)
        return seconds


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--program", default=f"{BUILD}/bin/gcmcryptd", type=os.path.abspath)
    parser.add_argument("--agents", type=int, default=5000)
    parser.add_argument("--spares", type=int, default=1)
    parser.add_argument("--idle", type=float, default=15, help="a multiple of the heartbeat, which is 15 s")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch), contextlib.ExitStack() as stack:
        address = free_address()
        target = stack.enter_context(listen(address))
        few, many = (Fleet(stack, options, size, address) for size in (FEW, options.agents))

        before = cpu_seconds(many.relay.pid)
        time.sleep(options.idle)
        share = (cpu_seconds(many.relay.pid) - before) / options.idle
        print(
            f"{many.size} idle: {many.relay.memory() / 2**20:.1f} MiB, {share:.2%} of a core",
            flush=True,
        )

        # In turns, and with time between them for an agent to replace its spare.
        times: dict[Fleet, list[float]] = {few: [], many: []}
        for number in range(CONNECTIONS):
            for fleet, seconds in times.items():
                seconds.append(fleet.time_a_connection(number, target))
                time.sleep(0.004)
        short, long = (statistics.median(seconds) * 1e6 for seconds in times.values())
        print(f"by name: {short:.0f} us with {FEW}, {long:.0f} us with {many.size}, x{long / short:.2f}")

        for command in "peers", "reload", "upgrade":
            began = time.monotonic()
            many.relay.control(command)
            print(f"{command}: {time.monotonic() - began:.2f} s", flush=True)
        wait_until(lambda: many.relay.spares()[0] >= many.size, "the spares did not come back")

        many.relay.stop()
        began = time.monotonic()
        many.relay = many.start_relay()
        wait_until(many.is_complete, "the agents did not all come back")
        print(f"all back {time.monotonic() - began:.1f} s after a restart")
        print(f"which took {cpu_seconds(many.relay.pid):.1f} s of CPU and {peak_mib(many.relay.pid):.1f} MiB")
        if any(re.search("wrong key", log.read_text()) for log in Path().glob("*.log")):
            raise SystemExit("the crowd of handshakes was taken for a wrong key")


if __name__ == "__main__":
    main()

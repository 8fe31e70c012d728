#!/usr/bin/env python3
"""Measures spare connections, reverse tunnels and the pause of an upgrade, in a network namespace of its own.

Usage: tunnel_modes.py [spares] [reverse] [memory] [pause]
It needs iperf3, redis-server, /dev/net/tun and 20,000 descriptors.
"""

import contextlib
import fcntl
import os
import queue
import resource
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "helpers"))

from daemons import Daemon, wait_until
from proxies import HOST, forward, make_keys, serve, start_daemon
from tunnels import dial, ping, throughput

ROUND_TRIP = 0.040
NEAR, FAR = "10.0.0.1", "10.0.0.2"
REDIS, IPERF = 6379, 5201


def await_spares(daemon: Daemon, count: int) -> None:
    wait_until(lambda: sum(daemon.spares()) == count, f"{daemon.name} did not get {count} spares")


def start_long_link() -> None:
    """Packets to FAR come back late, with their addresses swapped: so FAR is this machine, a round trip away.

    It delays packets and not streams, so TCP's own handshake takes its round trip too.
    """
    tun_set_interface, tun_without_header = 0x400454CA, 0x1001
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, tun_set_interface, struct.pack("16sH22x", b"long", tun_without_header))
    subprocess.run(["sh", "-ec", f"ip address add {NEAR}/24 dev long; ip link set long up"], check=True)
    in_flight: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def take() -> None:
        while packet := os.read(device, 65536):
            if packet[0] >> 4 == 4:
                swapped = packet[:12] + packet[16:20] + packet[12:16] + packet[20:]
                in_flight.put((time.monotonic() + ROUND_TRIP / 2, swapped))

    def deliver() -> None:
        while True:
            due, packet = in_flight.get()
            time.sleep(max(0, due - time.monotonic()))
            os.write(device, packet)

    for work in take, deliver:
        threading.Thread(target=work, daemon=True).start()


def spares() -> None:
    def first_reply(address: tuple[str, int]) -> float:
        time.sleep(ROUND_TRIP)
        start = time.perf_counter()
        with socket.create_connection(address) as connection:
            ping(connection)
            return (time.perf_counter() - start) * 1e3

    start_long_link()
    ways = {
        "no tunnel": (FAR, REDIS),
        "no spares": (HOST, 6000),
        "spares": (HOST, 6001),
        "reverse": (HOST, 6002),
    }
    with contextlib.ExitStack() as stack:
        start_daemon(
            stack,
            "far",
            {**forward("server", 7000, REDIS), "listen": f"{NEAR}:7000"},
            {"mode": "agent", "relay": f"{FAR}:7001", "connect": f"{HOST}:{REDIS}", "service": "r"},
        )
        near = start_daemon(
            stack,
            "near",
            forward("client", 6000, f"{FAR}:7000"),
            forward("client", 6001, f"{FAR}:7000", spare_connections=4),
            {"mode": "relay", "listen": f"{NEAR}:7001", "expose": f"{HOST}:6002", "service": "r"},
        )
        await_spares(near, 8)
        rounds = [[first_reply(address) for address in ways.values()] for _ in range(15)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for way, median in zip(ways, medians, strict=True):
        print(f"first reply, {way}: {median:.1f} ms, {median / medians[0]:.2f} of no tunnel")


def reverse() -> None:
    with contextlib.ExitStack() as stack:
        serve(stack, ["iperf3", "-s", "-B", HOST, "-p", str(IPERF)], IPERF)
        start_daemon(
            stack,
            "far",
            forward("server", 7000, IPERF),
            {"mode": "agent", "relay": f"{HOST}:7001", "connect": f"{HOST}:{IPERF}", "service": "r"},
        )
        start_daemon(
            stack,
            "near",
            forward("client", 6000, 7000),
            {"mode": "relay", "listen": f"{HOST}:7001", "expose": f"{HOST}:6001", "service": "r"},
        )
        rounds = [[next(iter(throughput(port, 1).values())) for port in (6000, 6001)] for _ in range(7)]
    ahead, back = (statistics.median(rates) for rates in zip(*rounds, strict=True))
    print(f"iperf3: {ahead:.1f} Gbit/s forward, {back:.1f} in reverse, ratio {back / ahead:.2f}")


def memory() -> None:
    """From 8 spares to 8,192, so that what the first one costs is left out."""

    def clients(count: int) -> list[dict[str, object]]:
        return [forward("client", 6000 + i, 7000, spare_connections=count) for i in range(8)]

    sizes = []
    for count in 1, 1024:
        with contextlib.ExitStack() as stack:
            server = start_daemon(
                stack, "far", forward("server", 7000, REDIS, max_handshakes=2048, max_connections=8192)
            )
            client = start_daemon(
                stack, "near", *({**table, "max_connections": 1024} for table in clients(count))
            )
            await_spares(client, 8 * count)
            time.sleep(3)  # the daemon returns free memory once it is idle
            sizes.append([server.memory(), client.memory()])
    for role, few, many in zip(["server", "client"], *sizes, strict=True):
        print(f"{role}: {(many - few) / (8 * 1023) / 1024:.1f} KiB for each spare")


def longest_gap_in_upgrade(daemon: Daemon, connection: socket.socket) -> float:
    longest = 0.0
    with subprocess.Popen(daemon.command("upgrade"), stdout=subprocess.DEVNULL) as upgrade:
        while upgrade.poll() is None:
            start = time.perf_counter()
            ping(connection)
            longest = max(longest, time.perf_counter() - start)
            time.sleep(0.0005)
    assert upgrade.returncode == 0
    return longest * 1e3


def pause() -> None:
    held: list[socket.socket] = []
    with contextlib.ExitStack() as stack:
        far = start_daemon(stack, "far", forward("server", 7000, REDIS, max_handshakes=64))
        start_daemon(stack, "near", forward("client", 6000, 7000))
        for count in 1000, 3000, 9000:
            while len(held) < count:
                held.append(stack.enter_context(dial(6000)))
                ping(held[-1])
            gaps = [longest_gap_in_upgrade(far, held[-1]) for _ in range(5)]
            for connection in held:
                ping(connection)
            median = statistics.median(gaps)
            print(
                f"pause with {count} connections: {median:.0f} ms ({min(gaps):.0f}-{max(gaps):.0f}),"
                f" {median / count * 1000:.1f} for each 1000"
            )


def main(usage: str | None, *offered: Callable[[], None]) -> None:
    cases = {case.__name__: case for case in offered}
    if not set(sys.argv[1:]) <= cases.keys():
        sys.exit(usage)
    if not os.environ.get("IN_NAMESPACE"):
        os.execvpe(
            "unshare", ["unshare", "-rn", sys.executable, *sys.argv], {**os.environ, "IN_NAMESPACE": "1"}
        )
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        os.chdir(scratch)
        make_keys()
        serve(stack, ["redis-server", "--bind", "0.0.0.0", "--protected-mode", "no", "--save", ""], REDIS)
        for name in sys.argv[1:] or cases:
            cases[name]()


if __name__ == "__main__":
    main(__doc__, spares, reverse, memory, pause)

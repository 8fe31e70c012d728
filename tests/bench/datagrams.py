#!/usr/bin/env python3
"""Measures UDP tunnels, in a network namespace of its own.

Usage: datagrams.py [rate] [dns]
`rate` compares with rathole, if that is on PATH. `dns` needs dnsmasq and /dev/net/tun.
"""

import contextlib
import ctypes
import math
import multiprocessing
import os
import shutil
import socket
import statistics
import struct
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from proxies import HOST, Stack, serve, start_daemon, wait_until
from tunnel_modes import FAR, ROUND_TRIP, main, start_long_link

ENTRANCE, WIRE, TARGET = 5000, 7000, 5353
SENDERS = 4
TRIAL = 0.5  # seconds
UDP_SEGMENT = 103
QUERY = struct.pack(">6H", 1, 0x100, 1, 0, 0, 0) + b"\2db\4test\0" + struct.pack(">2H", 1, 1)


def udp_to(host: str, port: int) -> socket.socket:
    sender = socket.socket(type=socket.SOCK_DGRAM)
    sender.connect((host, port))
    return sender


def forward(stack: Stack, server: str = HOST) -> None:
    start_daemon(
        stack, "far", {"mode": "server", "listen": f"0.0.0.0:{WIRE}", "connect": f"udp:{HOST}:{TARGET}"}
    )
    start_daemon(
        stack, "near", {"mode": "client", "listen": f"udp:{HOST}:{ENTRANCE}", "connect": f"{server}:{WIRE}"}
    )


def reverse(stack: Stack, relay: str = HOST) -> None:
    start_daemon(
        stack, "near", {"mode": "relay", "listen": f"0.0.0.0:{WIRE}", "expose": f"udp:{HOST}:{ENTRANCE}"}
    )
    start_daemon(
        stack, "far", {"mode": "agent", "relay": f"{relay}:{WIRE}", "connect": f"udp:{HOST}:{TARGET}"}
    )


def rathole(stack: Stack) -> None:
    private, public = (line for line in subprocess.getoutput("rathole --genkey").split() if len(line) > 40)
    for role, wire, key, plain in (
        ("server", "bind_addr", f'local_private_key = "{private}"', f'bind_addr = "{HOST}:{ENTRANCE}"'),
        ("client", "remote_addr", f'remote_public_key = "{public}"', f'local_addr = "{HOST}:{TARGET}"'),
    ):
        Path(f"{role}.toml").write_text(
            f'[{role}]\n{wire} = "{HOST}:{WIRE}"\ndefault_token = "bench"\n'
            f'[{role}.transport]\ntype = "noise"\n[{role}.transport.noise]\n{key}\n'
            f'[{role}.services.udp]\ntype = "udp"\n{plain}\n'
        )
        serve(stack, ["rathole", f"{role}.toml"], WIRE)


def count_arrivals(count: ctypes.c_long, size: ctypes.c_long) -> None:
    """The target. It takes each datagram singly, as most programs would, but many in a call."""
    batch, header = 256, struct.Struct("PIPNPNi0PI0P")  # struct mmsghdr
    buffer = ctypes.create_string_buffer(2048)
    vector = (ctypes.c_size_t * 2)(ctypes.addressof(buffer), len(buffer))
    messages = bytearray(header.pack(0, 0, ctypes.addressof(vector), 1, 0, 0, 0, 0) * batch)
    sizes = memoryview(messages).cast("I")[header.size // 4 - 2 :: header.size // 4]
    pointer = (ctypes.c_char * len(messages)).from_buffer(messages)
    receive, wait_for_one = ctypes.CDLL(None).recvmmsg, 0x10000
    with socket.socket(type=socket.SOCK_DGRAM) as target:
        target.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        target.bind((HOST, TARGET))
        while (taken := receive(target.fileno(), pointer, batch, wait_for_one, None)) > 0:
            count.value += sizes[:taken].tolist().count(size.value)
            # Waking for each would take the cores from the tunnel.
            if taken < batch:
                time.sleep(0.0002)


def offer(senders: list[socket.socket], size: int, rate: float) -> tuple[int, float]:
    """Sends evenly, and returns how many and how fast. The kernel cuts each write into datagrams."""
    data, sent, start = memoryview(bytes(32 * size)), 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < TRIAL:
        due = min(int(rate * elapsed) - sent, 32)
        if due > 0:
            senders.append(senders.pop(0))
            sent += senders[0].send(data[: due * size]) // size
        if due < 32:
            time.sleep(0.0001)
    return sent, sent / elapsed


def best_rate(size: int, count: ctypes.c_long) -> float:
    """The most at which over 99% arrive within 100 ms of the last, to within 4%."""
    with contextlib.ExitStack() as stack:
        senders = [stack.enter_context(udp_to(HOST, ENTRANCE)) for _ in range(SENDERS)]
        for sender in senders:
            sender.setsockopt(socket.IPPROTO_UDP, UDP_SEGMENT, size)

        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            earlier = count.value
            wait_until(lambda: probe.sendto(bytes(size), (HOST, ENTRANCE)) and count.value > earlier)

        def passes(rate: float) -> float:
            before = -1
            while before != (before := count.value):
                time.sleep(0.05)
            sent, reached = offer(senders, size, rate)
            time.sleep(0.1)
            return reached if count.value - before > 0.99 * sent else 0

        best, low, high = 0.0, 1e3, 4e6
        while high > 1.04 * low:
            rate = math.sqrt(low * high)
            reached = passes(rate) or passes(rate)
            best = max(best, reached)
            low, high = (rate, high) if reached else (low, rate)
        return best


def rate() -> None:
    tunnels: dict[str, Callable[[Stack], None]] = {"client and server": forward, "relay and agent": reverse}
    if shutil.which("rathole"):
        tunnels = {"rathole with Noise": rathole} | tunnels
    shared = multiprocessing.get_context("fork")
    count, size = shared.RawValue(ctypes.c_long), shared.RawValue(ctypes.c_long)
    target = shared.Process(target=count_arrivals, args=(count, size), daemon=True)
    target.start()
    for size.value in 100, 1400:
        peer = 0.0
        for name, start in tunnels.items():
            with contextlib.ExitStack() as stack:
                start(stack)
                best = best_rate(size.value, count)
            ratio = f", {best / peer:.1f} times rathole" if peer else ""
            print(f"{size.value} bytes, {name}: {best:,.0f} datagrams a second{ratio}", flush=True)
            peer = best if start is rathole else peer
    target.kill()
    target.join()


def dns() -> None:
    def query(host: str, port: int) -> float:
        with udp_to(host, port) as sender:
            sender.settimeout(5)
            start = time.perf_counter()
            sender.send(QUERY)
            assert sender.recv(512).endswith(socket.inet_aton("192.0.2.9"))
            return time.perf_counter() - start

    def median(host: str, port: int) -> float:
        return statistics.median(query(host, port) for _ in range(25))

    start_long_link()
    with contextlib.ExitStack() as outer:
        options = ["--no-daemon", f"--conf-file={os.devnull}", "--no-resolv", "--address=/db.test/192.0.2.9"]
        serve(outer, ["dnsmasq", *options, f"--port={TARGET}"], TARGET)
        plain = median(FAR, TARGET)
        print(f"a query from a new port over {ROUND_TRIP * 1000:.0f} ms, no tunnel: {plain * 1000:.1f} ms")
        for name, start in ("client and server", forward), ("relay and agent", reverse):
            with contextlib.ExitStack() as stack:
                start(stack, FAR)
                time.sleep(1)
                taken = median(HOST, ENTRANCE)
            print(f"the same, {name}: {taken * 1000:.1f} ms, {taken / plain:.2f} round trips")


if __name__ == "__main__":
    main(__doc__, rate, dns)

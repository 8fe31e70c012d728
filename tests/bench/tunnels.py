#!/usr/bin/env python3
"""Measures a pair of gcmcryptd against release 1.1.0, HAProxy, stunnel, spiped, socat and rathole.

Usage: tunnels.py [--rounds N] [--seconds N] [--only PROXY,...] [CASE...]
The cases are throughput, requests, connections, reuse, calls, fairness, stalls and idle; each takes under
2 minutes, on loopback. It needs the packages of tests/packages.txt and tests/bench/packages.txt, and 20,000
descriptors. It measures rathole if that is on PATH.
"""

import argparse
import contextlib
import json
import os
import resource
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "helpers"))

from daemons import free_port, wait_until
from proxies import HOST, PROXIES, Process, make_keys, serve

BULK_STREAMS = Path(__file__).resolve().with_name("bulk_streams.py")
IDLE_CONNECTIONS = 9000
STALLED_READERS = 2000
MIB = 2**20

Figures = dict[str, float]


def start_pair(stack: contextlib.ExitStack, name: str, targets: list[int]) -> tuple[list[int], list[Process]]:
    """Returns the client's port for each target, and the server's processes and then the client's."""
    processes = []
    for role in "server", "client":
        ports = [free_port() for _ in targets]
        processes += PROXIES[name](stack, role, dict(zip(ports, targets, strict=True)))
        targets = ports
    return targets, processes


def dial(port: int) -> socket.socket:
    connection = socket.create_connection((HOST, port))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def throughput(port: int, seconds: int, streams: int = 1) -> Figures:
    command = ["iperf3", "-c", HOST, "-p", str(port), "-P", str(streams), "-t", str(seconds), "--json"]
    report = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    time.sleep(0.2)  # iperf3's server listens anew after each test
    name = "iperf3" if streams == 1 else f"iperf3, {streams} streams"
    return {f"{name}, Gbit/s": report["end"]["sum_received"]["bits_per_second"] / 1e9}


def ping(connection: socket.socket) -> None:
    connection.sendall(b"PING\r\n")
    assert connection.recv(7, socket.MSG_WAITALL) == b"+PONG\r\n"


def timed(action: Callable[[], None]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def redis_rate(port: int, *arguments: str) -> float:
    command = ["redis-benchmark", "-h", HOST, "-p", str(port), "--csv", *arguments]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    return float(lines[-1].split(",")[1].strip('"'))


def requests(port: int) -> Figures:
    with dial(port) as connection:
        times = [timed(lambda: ping(connection)) * 1e6 for _ in range(3100)]
    percentiles = statistics.quantiles(times[100:], n=100)
    return {
        "round trip, median, µs": percentiles[49],
        "round trip, 99th percentile, µs": percentiles[98],
        "Redis GET, 50 clients, a second": redis_rate(port, "-c", "50", "-n", "30000", "get", "x"),
    }


def connections(port: int, count: int, callers: int = 8) -> Figures:
    """Each caller connects, makes one request and closes."""
    arguments = ["-k", "0", "-c", str(callers), "-n", str(count), "ping"]
    return {"new connections a second": redis_rate(port, *arguments)}


def calls(name: str, target: int) -> None:
    """The system calls that both ends make for a new connection."""
    count = 500
    with contextlib.ExitStack() as stack:
        (port,), ends = start_pair(stack, name, [target])
        connections(port, 100)
        for callers in 1, 8:
            command = ["strace", "-fc", "-U", "calls,name", "-o", "calls", *(f"-p{end.pid}" for end in ends)]
            with subprocess.Popen(command, stderr=subprocess.PIPE) as tracer:
                assert tracer.stderr and all(b"attached" in tracer.stderr.readline() for _ in ends)
                connections(port, count, callers)
                tracer.send_signal(signal.SIGINT)
                tracer.communicate()
            total = int(Path("calls").read_text().split()[-2])
            print(
                f"{name}: {total / count:.0f} system calls for a connection, {callers} at a time", flush=True
            )


def fairness(bulk_port: int, redis_port: int, sink: int, streams: int, seconds: int) -> Figures:
    def call() -> None:
        with dial(redis_port) as newcomer:
            ping(newcomer)

    round_trips, calls = [], []
    command = [sys.executable, BULK_STREAMS, *map(str, (sink, bulk_port, streams, seconds))]
    with dial(redis_port) as connection, subprocess.Popen(command, stdout=subprocess.PIPE) as load:
        assert load.stdout and load.stdout.readline()
        end = time.monotonic() + seconds - 0.2
        while time.monotonic() < end:
            time.sleep(0.005)
            round_trips.append(timed(lambda: ping(connection)) * 1e3)
            if len(round_trips) % 4 == 1:
                calls.append(timed(call) * 1e3)
        shares = [float(rate) for rate in load.stdout.read().split()]
    time.sleep(0.3)
    beside = f"beside {streams} streams"
    return {
        f"round trip {beside}, ms": statistics.median(round_trips),
        f"new connection and reply {beside}, ms": statistics.median(calls),
        f"those {streams} streams, Gbit/s": 8 * sum(shares) / 1e9,
        f"the slowest of {streams}, % of the mean": 100 * min(shares) / statistics.mean(shares),
    }


def usage(process: Process) -> tuple[int, int]:
    """Resident bytes, and descriptors."""
    pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    return pages * resource.getpagesize(), len(os.listdir(f"/proc/{process.pid}/fd"))


def idle(target: int, name: str = "gcmcryptd") -> None:
    """Each connection first carries more than one full record each way."""
    reply = b"$70000\r\n" + bytes(70000) + b"\r\n"
    with contextlib.ExitStack() as stack:
        (port,), daemons = start_pair(stack, name, [target])
        before = [usage(daemon) for daemon in daemons]
        with contextlib.ExitStack() as held:
            for _ in range(IDLE_CONNECTIONS):
                connection = held.enter_context(dial(port))
                connection.sendall(b"*2\r\n$4\r\nECHO\r\n" + reply)
                assert connection.recv(len(reply), socket.MSG_WAITALL) == reply
            during = [usage(daemon) for daemon in daemons]
        for role, daemon, old, new in zip(["server", "client"], daemons, before, during, strict=True):
            wait_until(lambda d=daemon, count=old[1]: usage(d)[1] == count, "descriptors were not returned")
            each = (new[0] - old[0]) / IDLE_CONNECTIONS / 1024
            print(f"{role}: {each:.1f} KiB for each idle connection, {new[0] / MIB:.0f} MiB in all;")
            print(f"  descriptors: {old[1]}, then {new[1]}, then {usage(daemon)[1]}")


def stalls(name: str) -> None:
    """Each caller sends until it can send no more, to a target that reads nothing."""
    with contextlib.ExitStack() as stack:
        target = stack.enter_context(socket.create_server((HOST, 0)))
        (port,), daemons = start_pair(stack, name, [target.getsockname()[1]])

        def memory() -> str:
            return " and ".join(f"{usage(daemon)[0] / MIB:.0f}" for daemon in daemons)

        before = memory()
        with contextlib.ExitStack() as held:
            data = bytes(MIB)
            callers = []
            for _ in range(STALLED_READERS):
                callers.append(held.enter_context(dial(port)))
                held.enter_context(target.accept()[0])
                callers[-1].setblocking(False)
            for _ in range(8):
                for caller in callers:
                    with contextlib.suppress(BlockingIOError):
                        caller.send(data)
                time.sleep(0.3)
            during = memory()
        time.sleep(10)
        print(f"{name}, MiB in its server and its client: {before} at first,", end=" ")
        print(f"{during} with {STALLED_READERS} stalled readers, {memory()} 10 s after they left", flush=True)


def compare(measure: Callable[..., Figures], targets: list[int], names: list[str], rounds: int) -> None:
    """The proxies take turns within each round, and each figure is the median of the rounds."""
    results: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with contextlib.ExitStack() as stack:
        ports = {name: start_pair(stack, name, targets)[0] for name in names}
        for _ in range(rounds):
            for name in names:
                for figure, value in measure(*ports[name]).items():
                    results[figure][name].append(value)
    print(f"\n| median ({names[0]} as a multiple of it) |", " | ".join(names), "|")
    for figure, by_proxy in results.items():
        first, *others = map(statistics.median, by_proxy.values())
        cells = [f"{other:.1f} ({first / other:.2f})" if other else "0" for other in others]
        print("|", " | ".join([figure, f"{first:.1f}", *cells]), "|", flush=True)


# Whom each case measures, unless --only says.
CASES = {
    "throughput": "gcmcryptd 1.1.0 haproxy haproxy-tls stunnel spiped socat rathole",
    "requests": "gcmcryptd 1.1.0 haproxy haproxy-tls stunnel spiped socat rathole",
    "connections": "gcmcryptd classical public 1.1.0 haproxy haproxy-tls stunnel spiped socat rathole",
    "reuse": "spares reverse haproxy rathole",
    "calls": "gcmcryptd spares reverse 1.1.0 haproxy",
    "fairness": "gcmcryptd 1.1.0 haproxy stunnel",
    "stalls": "gcmcryptd 1.1.0",
    "idle": "gcmcryptd",
}


def run_case(case: str, bulk: int, redis: int, options: argparse.Namespace) -> None:
    names = options.only or [name for name in CASES[case].split() if name in PROXIES]
    rounds, seconds = options.rounds, options.seconds
    if case == "throughput":
        compare(lambda port: throughput(port, seconds) | throughput(port, seconds, 8), [bulk], names, rounds)
    elif case == "requests":
        compare(requests, [redis], names, rounds)
    elif case in ("connections", "reuse"):
        compare(lambda port: connections(port, 1000 * seconds), [redis], names, rounds)
    elif case == "calls":
        for name in names:
            calls(name, redis)
    elif case == "fairness":
        sink = free_port()
        compare(
            lambda *ports: fairness(*ports, sink, 10, seconds) | fairness(*ports, sink, 50, seconds),
            [sink, redis],
            names,
            rounds,
        )
    elif case == "stalls":
        for name in names:
            stalls(name)
    else:
        idle(redis)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=2)
    parser.add_argument("--only", type=lambda text: text.split(","))
    parser.add_argument("cases", nargs="*", default=list(CASES))
    options = parser.parse_args()
    if unknown := {*options.cases} - {*CASES} | {*(options.only or [])} - {*PROXIES}:
        parser.error(f"unknown: {', '.join(unknown)}; the proxies are {', '.join(PROXIES)}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        os.chdir(scratch)
        make_keys()
        bulk, redis = free_port(), free_port()
        serve(stack, ["iperf3", "-s", "-B", HOST, "-p", str(bulk)], bulk)
        serve(stack, ["redis-server", "--bind", HOST, "--port", str(redis), "--save", ""], redis)
        for case in options.cases:
            run_case(case, bulk, redis, options)


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Measures a pair of gcmcryptd against stunnel, spiped and two plain socat relays, on loopback.

Usage: tunnels.py [--rounds N] [--seconds N] [--only PROXY,...] [throughput] [latency] [connections] [idle]
It needs iperf3, redis-server, redis-tools, socat, spiped and stunnel4, and 20,000 descriptors.
"""

import argparse
import contextlib
import json
import os
import resource
import socket
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

BUILD = Path(os.environ.get("GCMCRYPT_BUILD", Path(__file__).resolve().parents[2] / "build/release"))
HOST = "127.0.0.1"
IDLE_CONNECTIONS = 9000

Process = subprocess.Popen[bytes]
Figures = dict[str, float]


def gcmcryptd(role: str, port: int, target: int, keys: str = 'keys = ["shared.key"]') -> list[str]:
    Path(f"{port}.toml").write_text(
        f'[[tunnel]]\nname = "t"\nmode = "{role}"\nlisten = "{HOST}:{port}"\n'
        f'connect = "{HOST}:{target}"\n{keys}'
    )
    return [f"{BUILD}/bin/gcmcryptd", "-c", f"{port}.toml"]


def gcmcryptd_public(role: str, port: int, target: int) -> list[str]:
    other = "client" if role == "server" else "server"
    return gcmcryptd(role, port, target, f'keys = ["{role}.key"]\npeers_file = "{other}.pub"')


def stunnel(role: str, port: int, target: int) -> list[str]:
    Path(f"{port}.conf").write_text(
        f"foreground = quiet\nsyslog = no\ndebug = 3\npid =\n[t]\n"
        f"client = {'yes' if role == 'client' else 'no'}\n"
        f"accept = {HOST}:{port}\nconnect = {HOST}:{target}\nPSKsecrets = {Path('psk').resolve()}\n"
    )
    return ["stunnel", f"{port}.conf"]


def spiped(role: str, port: int, target: int) -> list[str]:
    direction = "-e" if role == "client" else "-d"
    return ["spiped", "-F", direction, "-s", f"[{HOST}]:{port}", "-t", f"[{HOST}]:{target}", "-k", "psk"]


def socat(_: str, port: int, target: int) -> list[str]:
    listen = f"TCP-LISTEN:{port},bind={HOST},fork,reuseaddr,backlog=1024"
    return ["socat", "-b", "262144", listen, f"TCP:{HOST}:{target}"]


PROXIES: dict[str, Callable[[str, int, int], list[str]]] = {
    "gcmcryptd": gcmcryptd,
    "gcmcryptd-public": gcmcryptd_public,
    "stunnel": stunnel,
    "spiped": spiped,
    "socat": socat,
}


def make_keys() -> None:
    os.umask(0o077)
    Path("psk").write_text(f"bench:{os.urandom(32).hex()}\n")
    script = """$0 keygen --shared -o shared.key
        for end in client server; do $0 keygen -o $end.key; $0 pubkey $end.key >$end.pub; done"""
    subprocess.run(["sh", "-ec", script, f"{BUILD}/bin/gcmcrypt"], check=True, capture_output=True)


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + 30
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(what)
        time.sleep(0.02)


@contextlib.contextmanager
def serving(command: list[str], port: int) -> Iterator[Process]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            entry = f":{port:04X} 00000000:0000 0A"
            wait_until(lambda: entry in Path("/proc/net/tcp").read_text(), f"{command[0]} did not start")
            yield process
        finally:
            process.kill()


def start_pair(stack: contextlib.ExitStack, name: str, target: int) -> tuple[int, list[Process]]:
    processes = []
    for role in "server", "client":
        port = free_port()
        processes.append(stack.enter_context(serving(PROXIES[name](role, port, target), port)))
        target = port
    return target, processes


def dial(port: int) -> socket.socket:
    connection = socket.create_connection((HOST, port))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def throughput(port: int, seconds: int) -> Figures:
    command = ["iperf3", "-c", HOST, "-p", str(port), "-t", str(seconds), "--json"]
    report = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    time.sleep(0.2)  # iperf3's server listens anew after each test
    return {"iperf3, Gbit/s": report["end"]["sum_received"]["bits_per_second"] / 1e9}


def latency(port: int, _: int) -> Figures:
    times = []
    with dial(port) as connection:
        for _ in range(3100):
            start = time.perf_counter()
            connection.sendall(b"PING\r\n")
            assert connection.recv(7, socket.MSG_WAITALL) == b"+PONG\r\n"
            times.append((time.perf_counter() - start) * 1e6)
    percentiles = statistics.quantiles(times[100:], n=100)
    return {"round trip, median, µs": percentiles[49], "round trip, 99th percentile, µs": percentiles[98]}


def connections(port: int, _: int) -> Figures:
    """Eight callers, each of which connects, makes one request and closes."""
    command = [
        "redis-benchmark",
        "-h",
        HOST,
        "-p",
        str(port),
        "-k",
        "0",
        "-c",
        "8",
        "-n",
        "600",
        "--csv",
        "ping",
    ]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    return {"new connections a second": float(lines[-1].split(",")[1].strip('"'))}


def usage(process: Process) -> tuple[int, int]:
    """Resident bytes, and descriptors."""
    pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    return pages * resource.getpagesize(), len(os.listdir(f"/proc/{process.pid}/fd"))


def idle(target: int) -> None:
    """Each connection first carries more than one full record each way."""
    reply = b"$70000\r\n" + bytes(70000) + b"\r\n"
    with contextlib.ExitStack() as stack:
        port, daemons = start_pair(stack, "gcmcryptd", target)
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
            print(f"{role}: {each:.1f} KiB for each idle connection, {new[0] / 2**20:.0f} MiB in all;")
            print(f"  descriptors: {old[1]}, then {new[1]}, then {usage(daemon)[1]}")


def compare(measure: Callable[[int, int], Figures], target: int, options: argparse.Namespace) -> None:
    """The proxies take turns within each round, and each figure is the median of the rounds."""
    results: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with contextlib.ExitStack() as stack:
        ports = {name: start_pair(stack, name, target)[0] for name in options.only}
        for _ in range(options.rounds):
            for name, port in ports.items():
                for figure, value in measure(port, options.seconds).items():
                    results[figure][name].append(value)
    for figure, by_proxy in results.items():
        cells = [f"{statistics.median(v):.1f} ({min(v):.1f}-{max(v):.1f})" for v in by_proxy.values()]
        print("|", " | ".join([figure, *cells]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=2)
    parser.add_argument("--only", type=lambda text: text.split(","), default=list(PROXIES))
    parser.add_argument("cases", nargs="*", default=["throughput", "latency", "connections", "idle"])
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        os.chdir(scratch)
        make_keys()
        iperf, redis = free_port(), free_port()
        stack.enter_context(serving(["iperf3", "-s", "-B", HOST, "-p", str(iperf)], iperf))
        stack.enter_context(
            serving(["redis-server", "--bind", HOST, "--port", str(redis), "--save", ""], redis)
        )
        print("| median (range) |", " | ".join(options.only), "|")
        for measure, target in (throughput, iperf), (latency, redis), (connections, redis):
            if measure.__name__ in options.cases:
                compare(measure, target, options)
        if "idle" in options.cases:
            idle(redis)


if __name__ == "__main__":
    main()

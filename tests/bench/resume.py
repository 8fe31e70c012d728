#!/usr/bin/env python3
"""Measures what resume_timeout costs, against the same tunnel without it, in a network namespace of its own.

Usage: resume.py [bulk] [long] [requests] [idle] [stalls]
It needs what tunnel_modes.py needs.
"""

import contextlib
import functools
import statistics
import subprocess
from collections.abc import Callable

import tunnels
from proxies import HOST, PROXIES, forward, gcmcryptd, serve, start_daemon
from tunnel_modes import FAR, IPERF, NEAR, REDIS, main, start_long_link

RESUME = {"resume_timeout": "1h"}
PROXIES["resuming"] = functools.partial(gcmcryptd, **RESUME)


def compare(what: str, server: str, target: int, measure: Callable[[int], float], rounds: int) -> None:
    with contextlib.ExitStack() as stack:
        serve(stack, ["iperf3", "-s", "-B", HOST, "-p", str(IPERF)], IPERF)
        start_daemon(stack, "far", {**forward("server", 7000, target), "listen": "0.0.0.0:7000"})
        clients = (
            forward("client", 6000, f"{server}:7000"),
            forward("client", 6001, f"{server}:7000", **RESUME),
        )
        start_daemon(stack, "near", *clients)
        results = [[measure(port) for port in (6000, 6001)] for _ in range(rounds)]
    plain, resuming = (statistics.median(figures) for figures in zip(*results, strict=True))
    print(f"{what}: {plain:.2f} without, {resuming:.2f} with it, ratio {resuming / plain:.2f}", flush=True)


def gigabits(seconds: int) -> Callable[[int], float]:
    return lambda port: next(iter(tunnels.throughput(port, seconds).values()))


def bulk() -> None:
    compare("iperf3 on loopback, Gbit/s", HOST, IPERF, gigabits(1), rounds=7)


def long() -> None:
    start_long_link()
    # With large packets, the delay is the limit and not the program that makes it.
    subprocess.run(["ip", "link", "set", "long", "mtu", "65000", "txqueuelen", "10000"], check=True)
    compare(f"iperf3 from {NEAR} over 40 ms, Gbit/s", FAR, IPERF, gigabits(5), rounds=3)


def requests() -> None:
    def rate(port: int) -> float:
        return tunnels.redis_rate(port, "-c", "50", "-n", "30000", "get", "x") / 1000

    compare("Redis GET from 50 clients, thousands a second", HOST, REDIS, rate, rounds=7)


def idle() -> None:
    tunnels.idle(REDIS, "resuming")


def stalls() -> None:
    for name in "gcmcryptd", "resuming":
        tunnels.stalls(name)


if __name__ == "__main__":
    main(__doc__, bulk, long, requests, idle, stalls)

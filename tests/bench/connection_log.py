#!/usr/bin/env python3
"""Measures what log_connections costs in new connections a second, with both ends logging to a file.

Usage: connection_log.py [--rounds N]
It needs redis-server and redis-tools.
"""

import argparse
import contextlib
import os
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "helpers"))

from daemons import free_port
from proxies import HOST, forward, make_keys, own_keys, serve, start_daemon
from tunnels import connections

SETTINGS: dict[str, dict[str, object]] = {
    "off": {},
    "text": {"log_connections": True},
    "json": {"log_connections": True, "log_format": "json"},
}


def start_pair(stack: contextlib.ExitStack, name: str, target: int) -> int:
    for mode in "server", "client":
        port = free_port()
        start_daemon(
            stack, f"{name}-{mode}", forward(mode, port, target, **own_keys(mode)), settings=SETTINGS[name]
        )
        target = port
    return target


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--rounds", type=int, default=30)
    rounds = parser.parse_args().rounds
    rates: dict[str, list[float]] = {name: [] for name in SETTINGS}
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        os.chdir(scratch)
        make_keys()
        redis = free_port()
        serve(stack, ["redis-server", "--bind", HOST, "--port", str(redis), "--save", ""], redis)
        ports = [(name, start_pair(stack, name, redis)) for name in SETTINGS]
        for turn in range(rounds):
            first = turn % len(ports)
            for name, port in ports[first:] + ports[:first]:
                rates[name] += connections(port, 1000).values()
        for name, measured in rates.items():
            ratios = [rate / without for rate, without in zip(measured, rates["off"], strict=True)]
            low, median, high = statistics.quantiles(ratios, n=4)
            lines = Path(f"{name}-server.log").read_text().count("outcome")
            print(
                f"{name}: {statistics.median(measured):.0f} connections a second, {median:.3f} of off "
                f"(quartiles {low:.3f} and {high:.3f}); the server logged {lines}"
            )


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Measures what log_connections costs in new connections a second, with both ends logging to a file.

Usage: connection_log.py [--rounds N]
It needs redis-server and redis-tools.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from tunnels import BUILD, HOST, connections, free_port, make_keys, serving, wait_until

SETTINGS = {
    "off": [],
    "text": ["--set", "log_connections=true"],
    "json": ["--set", "log_connections=true", "--set", "log_format=json"],
}


def start_pair(stack: contextlib.ExitStack, name: str, target: int) -> int:
    for mode, other in ("server", "client"), ("client", "server"):
        port, log = free_port(), Path(f"{name}-{mode}.log")
        command = [f"{BUILD}/bin/gcmcryptd", "--mode", mode, "--key", f"{mode}.key", *SETTINGS[name]]
        command += [
            "--listen",
            f"{HOST}:{port}",
            "--connect",
            f"{HOST}:{target}",
            "--set",
            f"peers_file={other}.pub",
        ]
        process = stack.enter_context(subprocess.Popen(command, stderr=stack.enter_context(log.open("w"))))
        stack.callback(process.kill)
        wait_until(lambda log=log: "ready: " in log.read_text(), "gcmcryptd did not start")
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
        stack.enter_context(
            serving(["redis-server", "--bind", HOST, "--port", str(redis), "--save", ""], redis)
        )
        ports = [(name, start_pair(stack, name, redis)) for name in SETTINGS]
        for turn in range(rounds):
            first = turn % len(ports)
            for name, port in ports[first:] + ports[:first]:
                rates[name] += connections(port, 0).values()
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

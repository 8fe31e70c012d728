#!/usr/bin/env python3
"""Measures how the daemon's CPU time and peak memory grow with its configuration.

Usage: scale.py [--program GCMCRYPTD] [--rounds N] [CASE...]
Run it as root, since the daemon lets nobody else reset its peak memory. Each figure is the least of the
rounds. The time is that of the daemon, of the program that an upgrade asks, and of the command.
"""

import argparse
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

BUILD = Path(os.environ.get("GCMCRYPT_BUILD", Path(__file__).resolve().parents[2] / "build/release"))
COMMANDS = ["reload", "upgrade", "status", "status --json"]
Figures = dict[str, tuple[float, float]]


def public_key(source: random.Random) -> str:
    digits = [*source.choices(range(32), k=49), 0, 0, 16]
    state = 1
    for value in [3, 3, 3, 0, 7, 3, 13, *digits, *[0] * 6]:
        top, state = state >> 25, (state & 0x1FFFFFF) << 5 ^ value
        for bit, term in enumerate((0x3B6A57B2, 0x26508E6D, 0x1EA119FA, 0x3D4233DD, 0x2A1462B3)):
            state ^= term * (top >> bit & 1)
    digits += [(state ^ 1) >> shift & 31 for shift in range(25, -1, -5)]
    return "gcm1" + "".join("qpzry9x8gf2tvdw0s3jn54khce6mua7l"[digit] for digit in digits)


def table(number: int, mode: str, listen: str, keys: str = 'keys = "shared.key"') -> str:
    return (
        f'[[tunnel]]\nname = "t{number}"\nmode = "{mode}"\nlisten = "{listen}"\n'
        f'connect = "127.0.0.1:{1 + number}"\nservice = "{number}"\n{keys}\n'
    )


def with_own_address(number: int) -> str:
    return table(number, ("server", "client")[number % 2], f"127.77.{number // 250}.{1 + number % 250}:27000")


def on_one_port(number: int) -> str:
    return table(number, "server", "unix:port")


def with_peers(number: int) -> str:
    keys = f'keys = "secret.key"\npeers_file = "peers"\npeers = "{public_key(random.Random(number))}"'
    return table(number, "server", f"unix:t{number}", keys)


# What makes each tunnel, and the two numbers of tunnels to compare.
CASES: dict[str, tuple[Callable[[int], str], int, int]] = {
    "tunnels": (with_own_address, 400, 4000),
    "one-port": (on_one_port, 400, 4000),
    "20000-peers": (with_peers, 1, 100),
}


def cpu_seconds(pid: int) -> float:
    children = Path(f"/proc/{pid}/stat").read_text().split()[15:17]
    process_clock = ~pid << 3 | 2
    return time.clock_gettime(process_clock) + sum(map(int, children)) / os.sysconf("SC_CLK_TCK")


def peak_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def ask(program: str, command: str) -> tuple[float, float]:
    words = ["time", "-f", "%U %S %M", program, "--control", "control", *command.split()]
    said = subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False)
    if said.returncode != 0:
        raise SystemExit(said.stderr)
    user, system, kib = map(float, said.stderr.split())
    return user + system, kib / 1024


def measure(program: str) -> Figures:
    with Path("log").open("w") as log, subprocess.Popen([program, "-c", "d.toml"], stderr=log) as daemon:
        try:
            while "ready: " not in Path("log").read_text():
                if daemon.poll() is not None:
                    raise SystemExit(Path("log").read_text())
                time.sleep(0.05)
            figures = {"start": (cpu_seconds(daemon.pid), peak_mib(daemon.pid))}
            for command in COMMANDS:
                Path(f"/proc/{daemon.pid}/clear_refs").write_text("5")
                before = cpu_seconds(daemon.pid)
                seconds, mib = ask(program, command)
                figures[command] = (
                    seconds + cpu_seconds(daemon.pid) - before,
                    max(mib, peak_mib(daemon.pid)),
                )
            return figures
        finally:
            daemon.kill()


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--program", default=f"{BUILD}/bin/gcmcryptd", type=os.path.abspath)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        keygen = [str(Path(arguments.program).with_name("gcmcrypt")), "keygen", "-o"]
        for options in ["secret.key"], ["shared.key", "--shared"]:
            subprocess.run(keygen + options, stderr=subprocess.DEVNULL, check=True)
        source = random.Random(10**6)
        Path("peers").write_text("".join(f"{public_key(source)} device-{n}\n" for n in range(20_000)))
        for case in arguments.cases:
            make, *counts = CASES[case]
            rounds = []
            for count in counts:
                tunnels = "".join(map(make, range(count)))
                Path("d.toml").write_text(f'[daemon]\ncontrol = "control"\nthreads = 2\n{tunnels}')
                rounds.append([measure(arguments.program) for _ in range(arguments.rounds)])
            print(f"{case}: {counts[0]}, then {counts[1]} tunnels")
            for step in "start", *COMMANDS:
                few, many = ([min(f[step][i] for f in figures) for i in (0, 1)] for figures in rounds)
                print(
                    f"  {step:14}{few[0]:8.3f} s{many[0]:8.3f} s  x{many[0] / few[0]:<6.1f}"
                    f"{few[1]:6.0f} MiB{many[1]:6.0f} MiB  x{many[1] / few[1]:.1f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Times the Python package against `gcmcrypt -j 1`, pyrage and gzip.open in the same run.

Usage: python_package.py [--directory DIR] [--rounds N] [--mib N]
Run it with a Python that has this project's package and pyrage. It needs 4 GiB free in DIR.
"""

import argparse
import gzip
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import gcmcrypt
import pyrage

MIB = 1 << 20
PROJECT = Path(__file__).resolve().parents[2]
COMMAND = Path(os.environ.get("GCMCRYPT_BUILD", PROJECT / "build/release")).absolute() / "bin/gcmcrypt"
IDENTITY = pyrage.x25519.Identity.generate()

Work = Callable[[], object]

# Prints how many bytes the process grows by for each of 20 files that are open and in use.
MEMORY = """
import gcmcrypt, os, sys
def resident():
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
piece, before, files = os.urandom(1 << 20), resident(), []
for _ in range(20):
    files.append(file := eval(sys.argv[1]))
    for _ in range(40):
        file.read(1 << 20) if file.readable() else file.write(piece)
print((resident() - before) // 20, flush=True)
os._exit(0)
"""


def command(verb: str, source: str, target: str) -> None:
    subprocess.run([COMMAND, verb, "-q", "-j", "1", "-k", "key", "-o", target, source], check=True)


def encrypt(target: str) -> None:
    with open("plain", "rb", buffering=0) as source, gcmcrypt.open(target, "wb", keys="key") as file:
        while piece := source.read(MIB):
            file.write(piece)


def decrypt(target: str) -> None:
    with gcmcrypt.open("sealed", keys="key") as file, open(target, "wb", buffering=0) as out:
        while piece := file.read(MIB):
            out.write(piece)


def age_encrypt(target: str) -> None:
    pyrage.encrypt_file("plain", target, [IDENTITY.to_public()])


def age_decrypt(target: str) -> None:
    pyrage.decrypt_file("aged", target, [IDENTITY])


def twice(work: Work, threads: int) -> None:
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda _: work(), range(2)))


def count_lines(opener: Callable[[], Iterable[object]]) -> int:
    return sum(1 for _ in opener())


def compare(rounds: int, label: str, ours: Work, peers: dict[str, tuple[Work, float]]) -> None:
    """Alternates them, after a round to warm up, and prints medians. Each peer comes with a target."""
    works = {"": ours} | {name: work for name, (work, _) in peers.items()}
    seconds: dict[str, list[float]] = {name: [] for name in works}
    for _ in range(rounds + 1):
        for name, work in works.items():
            with suppress(FileNotFoundError):
                os.unlink("out")
            started = time.perf_counter()
            work()
            seconds[name].append(time.perf_counter() - started)
    medians = {name: statistics.median(times[1:]) for name, times in seconds.items()}
    for name, (_, target) in peers.items():
        print(
            f"{label:30} {medians[''] * 1000:7.0f} ms   {name:14} {medians[name] * 1000:7.0f} ms   "
            f"{medians[name] / medians['']:5.2f} times its speed (target {target})",
            flush=True,
        )


def prepare(mib: int) -> None:
    gcmcrypt.keygen(path="key")
    with open("plain", "wb") as file:
        file.writelines(os.urandom(MIB) for _ in range(mib))
    encrypt("sealed")
    age_encrypt("aged")
    lines = b"".join(b"%d,a line of a log that is about as long as most are\n" % n for n in range(mib * 2000))
    Path("lines.gcm").write_bytes(gcmcrypt.encrypt(lines, keys="key"))
    Path("lines.gz").write_bytes(gzip.compress(lines, compresslevel=0))
    os.sync()


def measure(rounds: int) -> None:
    for verb, source, ours, age in [
        ("encrypt", "plain", encrypt, age_encrypt),
        ("decrypt", "sealed", decrypt, age_decrypt),
    ]:
        for target, place in (os.devnull, os.devnull), ("out", "a file"):
            peers: dict[str, tuple[Work, float]] = {
                "gcmcrypt -j 1": (partial(command, verb, source, target), 0.8),
                "pyrage": (partial(age, target), 3),
            }
            compare(rounds, f"{verb} to {place}", partial(ours, target), peers)
        both = partial(twice, partial(ours, os.devnull))
        compare(rounds, f"{verb}, two threads", partial(both, 2), {"one thread": (partial(both, 1), 1.7)})

    for mode in "rb", "rt":
        lines = partial(count_lines, partial(gcmcrypt.open, "lines.gcm", mode, keys="key"))
        peer = partial(count_lines, partial(gzip.open, "lines.gz", mode))
        compare(rounds, f"lines, {mode}", lines, {"gzip.open": (peer, 1)})

    for label, arguments in {
        "a reader of a path": "'sealed'",
        "a reader of a file object": "open('sealed', 'rb')",
        "a writer": "os.devnull, 'wb'",
    }.items():
        held = subprocess.check_output(
            [sys.executable, "-c", MEMORY, f"gcmcrypt.open({arguments}, keys='key')"]
        )
        print(f"{label:30} {int(held) / MIB:7.1f} MiB held (target 8)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--directory", default=None)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--mib", type=int, default=1024)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.directory) as scratch:
        os.environ["PYTHONPATH"] = str(Path(gcmcrypt.__file__).resolve().parents[1])
        os.chdir(scratch)
        print(f"{options.mib} MiB in pieces of 1 MiB; Python {sys.version.split()[0]}")
        prepare(options.mib)
        measure(options.rounds)


if __name__ == "__main__":
    main()

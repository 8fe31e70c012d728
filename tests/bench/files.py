#!/usr/bin/env python3
"""Times gcmcrypt on files, pipes and trees, against cp, cat and age in the same run.

Usage: files.py [--directory DIR] [--rounds N] [CASE...]
It needs age and GNU time, and 5 GiB free in DIR.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

GIB = 1 << 30
PROJECT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(os.environ.get("GCMCRYPT_BUILD", PROJECT / "build/release")) / "bin"
ENCRYPT = "gcmcrypt encrypt -q -k x25519.key"
DECRYPT = "gcmcrypt decrypt -q -k x25519.key"
AGE = "age -R age.pub"
UNAGE = "age -d -i age.key"


def shell(command: str) -> str:
    result = subprocess.run(["bash", "-o", "pipefail", "-ec", command], check=True, stdout=subprocess.PIPE)
    return result.stdout.decode()


def prepare(*names: str) -> None:
    recipes = {
        "big": f"head -c {GIB} /dev/urandom >big",
        "big.gcm": f"{ENCRYPT} big",
        "big.age": f"{AGE} -o big.age big",
        "text": "head -c 256M /dev/urandom >text",
        "text.gcm": f"{ENCRYPT} -a text",
        "text.age": f"{AGE} -a -o text.age text",
        "small": f"head -c 4000 /dev/urandom >small; {ENCRYPT} small; {AGE} -o small.age small",
        "tree": "mkdir tree; head -c 20000000 /dev/urandom | split -a 3 -b 4000 - tree/",
    }
    for name in names:
        if not os.path.exists(name):
            shell(recipes[name])
    os.sync()


def compare(
    rounds: int, peer: tuple[str, str], ours: dict[str, str], repeat: int = 1, before: str = ":"
) -> None:
    """Alternates the commands, after a round to warm up, and prints medians. `before` is not timed."""
    commands = dict([peer]) | ours
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(rounds + 1):
        for name, command in commands.items():
            shell(f"rm -rf out; {before}")
            started = time.perf_counter()
            shell(f"for _ in {{1..{repeat}}}; do {command}; done")
            seconds[name].append((time.perf_counter() - started) / repeat)
    shell("rm -rf out")
    medians = {name: statistics.median(times[1:]) for name, times in seconds.items()}
    for name in ours:
        ratio = medians[name] / medians[peer[0]]
        print(
            f"{name:42} {medians[name] * 1000:8.1f} ms   {peer[0]:16} {medians[peer[0]] * 1000:8.1f} ms   "
            f"{ratio:5.2f} of its time ({1 / ratio:.1f}x)",
            flush=True,
        )


def copy(rounds: int) -> None:
    prepare("big", "big.gcm")
    ours = {
        "1 GiB file, encrypt": f"{ENCRYPT} -o out big",
        "1 GiB file, decrypt": f"{DECRYPT} -o out big.gcm",
    }
    compare(rounds, ("cp", "cp --reflink=never big out"), ours)


def null(rounds: int) -> None:
    prepare("big", "big.gcm", "big.age")
    compare(
        rounds,
        ("age", f"{AGE} big >/dev/null"),
        {"1 GiB to /dev/null, encrypt": f"{ENCRYPT} -o /dev/null big"},
    )
    compare(
        rounds,
        ("age", f"{UNAGE} big.age >/dev/null"),
        {"1 GiB to /dev/null, decrypt": f"{DECRYPT} -o /dev/null big.gcm"},
    )


def pipe(rounds: int) -> None:
    prepare("big", "big.gcm")
    ours = {
        "1 GiB between two cats, encrypt": f"cat big | {ENCRYPT} | cat >/dev/null",
        "1 GiB between two cats, decrypt": f"cat big.gcm | {DECRYPT} | cat >/dev/null",
    }
    compare(rounds, ("cat", "cat big | cat | cat >/dev/null"), ours)


def tree(rounds: int) -> None:
    prepare("tree")
    ours = {}
    for kind in ("shared", "x25519"):
        options = f"-q -k {kind}.key --recursive"
        shell(f"gcmcrypt encrypt {options} tree --output-dir {kind}")
        ours[f"5,000 files of 4 KB, {kind}, encrypt"] = f"gcmcrypt encrypt {options} tree --output-dir out"
        ours[f"5,000 files of 4 KB, {kind}, decrypt"] = f"gcmcrypt decrypt {options} {kind} --output-dir out"
    compare(rounds, ("cp -r", "cp -r tree out"), ours)


def durable(rounds: int) -> None:
    prepare("tree")
    options = "-q -k shared.key --recursive"
    shell(f"rm -rf sealed; gcmcrypt encrypt {options} tree --output-dir sealed")
    moving = ("cp, sync, rm, sync", "cp -r work out; sync -f out; rm -r work; sync -f .")
    for name, command, source in [
        ("encrypt --remove", f"encrypt {options} --remove work", "tree"),
        ("rekey", f"rekey {options} --new-key shared.key work", "sealed"),
    ]:
        ours = {f"5,000 files of 4 KB, {name}": f"gcmcrypt {command}"}
        compare(rounds, moving, ours, before=f"rm -rf work; cp -r {source} work; sync -f .")
    ours = {"5,000 files of 4 KB, encrypt --sync": f"gcmcrypt encrypt {options} --sync tree --output-dir out"}
    compare(rounds, ("cp -r, sync", "cp -r tree out; sync -f out"), ours, before="sync -f .")


def sparse(rounds: int) -> None:
    prepare("big", "big.gcm")
    ours = {"1 GiB with no zeros, decrypt --sparse": f"{DECRYPT} --sparse -o out big.gcm"}
    compare(rounds, ("decrypt", f"{DECRYPT} -o out big.gcm"), ours)


def release(rounds: int) -> None:
    """Against the previous release."""
    prepare("big", "big.gcm", "tree")
    old = shell(f"{PROJECT}/tests/compat/build-previous --optimised").strip() + "/bin/"
    for name, command in {
        "1 GiB file, encrypt": f"{ENCRYPT} -o out big",
        "1 GiB file, decrypt": f"{DECRYPT} -o out big.gcm",
        "1 GiB to /dev/null, encrypt": f"{ENCRYPT} -o /dev/null big",
        "5,000 files of 4 KB, encrypt": "gcmcrypt encrypt -q -k shared.key --recursive tree --output-dir out",
    }.items():
        compare(rounds, ("1.1.0", old + command), {name: command})


def start(rounds: int) -> None:
    prepare("small")
    for verb, peer, ours in [
        ("encrypt", f"{AGE} small", f"{ENCRYPT} -o - small"),
        ("decrypt", f"{UNAGE} small.age", f"{DECRYPT} -o - small.gcm"),
    ]:
        compare(rounds, ("age", f"{peer} >/dev/null"), {f"one small file, {verb}": f"{ours} >/dev/null"}, 100)


def armor(rounds: int) -> None:
    prepare("text", "text.gcm", "text.age")
    for verb, peer, ours in [
        ("encrypt", f"{AGE} -a text", f"{ENCRYPT} -a -o - text"),
        ("decrypt", f"{UNAGE} text.age", f"{DECRYPT} -o - text.gcm"),
    ]:
        compare(rounds, ("age -a", f"{peer} >/dev/null"), {f"256 MiB armored, {verb}": f"{ours} >/dev/null"})


def memory(_rounds: int) -> None:
    def peak(label: str, command: str) -> None:
        shell(command.replace("@", "command time -f %M -o peak "))
        print(f"{label:42} {int(Path('peak').read_text()) / 1024:8.1f} MiB resident", flush=True)

    prepare("big", "big.gcm")
    peak("1 GiB file, encrypt", f"@{ENCRYPT} -o /dev/null big")
    peak("1 GiB file, decrypt", f"@{DECRYPT} -o /dev/null big.gcm")
    shell("truncate -s 10G sparse")
    peak("10 GiB file, encrypt", f"@{ENCRYPT} -o /dev/null sparse")
    peak("10 GiB pipe, decrypt", f"{ENCRYPT} <sparse | @{DECRYPT} >/dev/null")
    shell("rm sparse")
    for directories in (5, 200):
        shell(f"for d in {{1..{directories}}}; do mkdir -p many/$d; touch many/$d/{{1..1000}}; done")
        peak(
            f"{directories},000 files, 1,000 a directory",
            "@gcmcrypt encrypt -q -k shared.key --recursive many",
        )
        peak(
            "the same, decrypt -f --remove", "@gcmcrypt decrypt -q -k shared.key -f --remove --recursive many"
        )
        shell("rm -r many")


def main() -> None:
    cases = {
        case.__name__: case
        for case in (copy, null, pipe, tree, durable, sparse, release, start, armor, memory)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--directory", default=None)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("cases", nargs="*", metavar="|".join(cases))
    options = parser.parse_args()

    os.environ["PATH"] = f"{PROGRAMS}:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory(dir=options.directory) as scratch:
        os.chdir(scratch)
        shell("gcmcrypt keygen --shared -o shared.key; gcmcrypt keygen -o x25519.key 2>/dev/null")
        shell("age-keygen -o age.key 2>/dev/null; age-keygen -y age.key >age.pub")
        about = (
            "grep -m1 'model name' /proc/cpuinfo | cut -d: -f2; nproc; findmnt -no FSTYPE -T .; age --version"
        )
        print(
            "CPU: {}; cores: {}; file system: {}; age {}".format(*map(str.strip, shell(about).splitlines()))
        )
        for name in options.cases or cases:
            cases[name](options.rounds)


if __name__ == "__main__":
    main()

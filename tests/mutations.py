#!/usr/bin/env python3
"""Breaks, one at a time, each line that security or data rests on, and checks that a test then fails.

Run tests/run first. The lines are listed in tests/mutants, and broken in a copy of the checkout under
build/mutants. A mutant that does not compile, or whose line has moved, counts as a failure of this script.
"""

import argparse
import importlib
import os
import pkgutil
import subprocess
import sys
import time
from pathlib import Path

import mutants

ROOT = Path(__file__).resolve().parents[1]
COPY = ROOT / "build/mutants"
BUILD = COPY / "build/release"
SECONDS_FOR_A_TEST = 300


def all_mutants() -> list[mutants.Mutant]:
    subjects = [module.name for module in pkgutil.iter_modules(mutants.__path__)]
    return [mutant for name in subjects for mutant in importlib.import_module(f"mutants.{name}").MUTANTS]


def has_moved(mutant: mutants.Mutant) -> bool:
    path = ROOT / mutant.path
    return not path.exists() or path.read_text().count(mutant.old) != 1


def copy_checkout() -> None:
    # By content, not by time, so that an earlier copy's build stays good where nothing changed.
    rsync = ["rsync", "-rlp", "--checksum", "--delete", "--exclude=/build", "--exclude=/.git"]
    subprocess.run([*rsync, f"{ROOT}/", COPY], check=True)
    # A mutant may leave a function unused.
    subprocess.run(
        ["cmake", "--preset", "release", "-DGCMCRYPT_WERROR=OFF"], cwd=COPY, check=True, capture_output=True
    )
    os.environ["GCMCRYPT_BUILD"] = str(BUILD)
    os.environ["PATH"] = f"{BUILD}/bin:{ROOT}/build/venv/bin:{os.environ['PATH']}"
    os.environ.setdefault("GCMCRYPT_VECTORS", str(ROOT.parent / "shared/vectors"))


def succeeds(command: str) -> bool:
    return (
        subprocess.run(
            command, shell=True, cwd=COPY, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False
        ).returncode
        == 0
    )


def verdict(mutant: mutants.Mutant) -> str:
    if has_moved(mutant):
        return "its line has moved"
    path = COPY / mutant.path
    source = path.read_text()
    program = mutant.test.split()[0]
    targets = "pq_driver check_ml_kem_taint" if "tests/pq/" in mutant.test else "gcmcrypt gcmcryptd"
    build = f"ninja -C {BUILD} {program if program.startswith('unit_') else targets}"
    if not succeeds(build):
        return "does not compile without it"
    started = time.monotonic()
    if not succeeds(f"timeout {SECONDS_FOR_A_TEST} {mutant.test}"):
        return "its test fails without it"
    # A test that fails may also hang.
    test = f"timeout {5 * (time.monotonic() - started) + 30:.0f} {mutant.test}"
    try:
        path.write_text(source.replace(mutant.old, mutant.new))
        if not succeeds(build):
            return "does not compile"
        return "SURVIVED" if succeeds(test) else "caught"
    finally:
        path.write_text(source)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only name the mutants whose lines have moved")
    parser.add_argument("names", nargs="*", metavar="NAME", help="the mutants to try; by default, all")
    arguments = parser.parse_args()
    chosen = [mutant for mutant in all_mutants() if not arguments.names or mutant.name in arguments.names]

    if arguments.check:
        moved = [mutant for mutant in chosen if has_moved(mutant)]
        for mutant in moved:
            print(f"{mutant.name}: its line in {mutant.path} has moved")
        return 1 if moved else 0

    copy_checkout()
    verdicts = []
    for mutant in chosen:
        verdicts.append(verdict(mutant))
        print(f"{mutant.name}: {verdicts[-1]}", flush=True)
    return 0 if set(verdicts) == {"caught"} else 1


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Times post-quantum keys and senders, against cp, an unsigned run and age 1.3 in the same run.

Usage: keys.py [--directory DIR] [--rounds N]
It installs age 1.3 from conda-forge into build/, and without micromamba leaves that comparison out.
"""

import argparse
import os
import shutil
import tempfile

from files import PROGRAMS, PROJECT, compare, prepare, shell

AGE_HOME = PROJECT / "build/age-1.3"
TREE = "-q --recursive --output-dir out"


def trees(rounds: int) -> None:
    prepare("tree")
    shell("gcmcrypt encrypt -q -R pq.pub --sender host.key --recursive tree --output-dir signed")
    shell("gcmcrypt encrypt -q -R pq.pub --recursive tree --output-dir plain")
    encrypt, decrypt = f"gcmcrypt encrypt -R pq.pub {TREE} tree", f"gcmcrypt decrypt -k pq.key {TREE}"
    ours = {
        "5,000 files of 4 KB, X-Wing, encrypt": encrypt,
        "5,000 files of 4 KB, X-Wing, decrypt": f"{decrypt} plain",
    }
    compare(rounds, ("cp -r", "cp -r tree out"), ours)
    compare(
        rounds, ("no sender", encrypt), {"the same with a sender, encrypt": f"{encrypt} --sender host.key"}
    )
    checked = f"{decrypt} --from-file host.pub signed"
    compare(rounds, ("no sender", f"{decrypt} plain"), {"the same with a sender, decrypt": checked})


def one_small_file(rounds: int) -> None:
    age = AGE_HOME / "bin/age"
    if not age.exists():
        if not shutil.which("micromamba"):
            print("one small file: skipped, since micromamba is not installed")
            return
        shell(f"micromamba create -q -y -p {AGE_HOME} -c conda-forge age=1.3")
    shell(f"{age}-keygen -pq -o age.key 2>/dev/null; {age}-keygen -y age.key >age.pub")
    shell("head -c 4000 /dev/urandom >small; gcmcrypt encrypt -q -R age.pub small")
    shell(f"{age} -R age.pub -o small.age small")
    for verb, peer, ours in [
        ("encrypt", f"{age} -R age.pub small", "gcmcrypt encrypt -q -R age.pub -o - small"),
        ("decrypt", f"{age} -d -i age.key small.age", "gcmcrypt decrypt -q -k age.key -o - small.gcm"),
    ]:
        compare(
            rounds,
            ("age 1.3", f"{peer} >/dev/null"),
            {f"one small file, X-Wing, {verb}": f"{ours} >/dev/null"},
            50,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--directory", default=None)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    os.environ["PATH"] = f"{PROGRAMS}:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory(dir=options.directory) as scratch:
        os.chdir(scratch)
        for name, kind in ("pq", "--pq"), ("host", ""):
            shell(f"gcmcrypt keygen {kind} -o {name}.key 2>/dev/null; gcmcrypt pubkey {name}.key >{name}.pub")
        trees(options.rounds)
        one_small_file(options.rounds)


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Times `gcmcrypt edit` of a small file with four readers, against its editor alone in the same run.

Usage: edit.py [DIRECTORY]
The file is replaced in DIRECTORY, so that disk's syncs are counted.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILD = Path(os.environ.get("GCMCRYPT_BUILD", Path(__file__).resolve().parents[2] / "build/release"))
PROGRAM = str(BUILD.resolve() / "bin/gcmcrypt")
EDITOR = "echo line >>"
ROUNDS = 50


def milliseconds(*command: str) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return 1000 * (time.perf_counter() - started)


def measure(kind: str, *keygen_options: str) -> None:
    keys = [f"{kind}-{number}.key" for number in range(4)]
    for key in keys:
        milliseconds(PROGRAM, "keygen", *keygen_options, "-o", key)
    Path("plain").write_bytes(os.urandom(4000))
    milliseconds(PROGRAM, "encrypt", *(f"--key={key}" for key in keys), "-f", "plain")
    rounds = [
        (
            milliseconds("sh", "-c", EDITOR + ' "$@"', "sh", "plain"),
            milliseconds(PROGRAM, "edit", "-k", keys[0], "plain.gcm"),
        )
        for _ in range(ROUNDS)
    ]
    alone, ours = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"{kind:14} editor {alone:5.1f} ms, with edit {ours:5.1f} ms: "
        f"{ours - alone:.1f} ms more, {ours / alone:.1f}x"
    )


os.environ["VISUAL"] = EDITOR
with tempfile.TemporaryDirectory(dir=sys.argv[1] if len(sys.argv) > 1 else ".") as directory:
    start = Path.cwd()
    os.chdir(directory)
    measure("X25519")
    measure("post-quantum", "--pq")
    os.chdir(start)

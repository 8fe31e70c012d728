"""encrypt, decrypt and rekey run over one tree at once, beside a program that saves new versions.

The seed fixes what each does, and the scheduler how they meet. GCMCRYPT_OVERLAP_ROUNDS makes it longer.
"""

import os
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from file_format import Reader, bech32

KEYS = {"one.key": bytes(range(32)), "two.key": bytes(range(1, 33))}
NAMES = [f"tree/{folder}/{number}" for folder in "ab" for number in range(20)]
RUNS_EACH = 12
# Runs that keep their input leave both forms, which the others must then reconcile.
COMMANDS = {
    "encrypt": ["encrypt -k one.key --update --remove"] * 3 + ["encrypt -k two.key --update"],
    "decrypt": ["decrypt -k one.key -k two.key --update --remove"] * 3 + ["decrypt -k one.key -k two.key"],
    "rekey": [f"rekey -k one.key -k two.key --new-key {name}" for name in KEYS],
}


def save(name, version):
    """As an editor does. Each version is newer than the last, however coarse the clock."""
    with open("next", "w") as file:
        file.write(f"{name} {version}\n" * 50)
    os.utime("next", (1e9 + 10 * version,) * 2)
    os.rename("next", name)


def opened(content):
    for key in KEYS.values():
        try:
            file = Reader(content)
            return file.data(file.shared(key))
        except Exception:
            continue
    raise AssertionError("no key opens it")


def run_repeatedly(verb, seed):
    """Returns what the runs that failed have said."""
    chance, said = random.Random(f"{verb} {seed}"), ""
    for _ in range(RUNS_EACH):
        operands = ["--recursive", "tree"] if chance.random() < 0.7 else ["--recursive", "tree/b", "tree/a"]
        words = [*chance.choice(COMMANDS[verb]).split(), "-j", str(chance.randint(1, 3)), *operands]
        run = subprocess.run(["gcmcrypt", *words], capture_output=True, text=True, timeout=120)
        assert run.returncode in (0, 1), run.stderr
        said += run.stderr if run.returncode else ""
    return said


@pytest.mark.parametrize("seed", range(int(os.environ.get("GCMCRYPT_OVERLAP_ROUNDS", "4"))))
def test_no_version_is_lost(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, key in KEYS.items():
        (tmp_path / name).touch(0o600)
        (tmp_path / name).write_text(bech32("GCM-SHARED-KEY-", key))
    latest = dict.fromkeys(NAMES, 0)
    for name in NAMES:
        os.makedirs(os.path.dirname(name), exist_ok=True)
        save(name, 0)

    chance = random.Random(seed)
    # A later save would hide a loss, so each file gets few, and some get none.
    saves = chance.choices(NAMES, k=2 * len(NAMES))
    with ThreadPoolExecutor(len(COMMANDS)) as pool:
        runs = [pool.submit(run_repeatedly, verb, seed) for verb in COMMANDS]
        for name in saves:
            latest[name] += 1
            save(name, latest[name])
            time.sleep(chance.uniform(0, 0.02))
        said = "".join(run.result() for run in runs)

    assert not list(tmp_path.rglob(".gcmcrypt-*"))
    for name, version in latest.items():
        wanted, path = f"{name} {version}\n".encode() * 50, tmp_path / name
        # The plain form is the one that the next run would keep.
        found = path.read_bytes() if path.exists() else None
        if found is None and path.with_suffix(".gcm").exists():
            found = opened(path.with_suffix(".gcm").read_bytes())
        kept_aside = "is kept as" in said and any(
            wanted == (opened(other.read_bytes()) if other.suffix else other.read_bytes())
            for other in path.parent.glob("kept-*")
        )
        about = [line for line in said.splitlines() if f"{name}:" in line or f"{name}.gcm:" in line]
        assert found == wanted or kept_aside, (
            f"{name} lost version {version}: {found and found[:20]}, {about}"
        )

"""Fails each system call of each command that writes, in turn, and kills the command at each.

A run must end with the right files and exit 0, or otherwise with nothing lost. By default each call gets one
error and one kill; with GCMCRYPT_ALL_FAULTS=1 it gets every error, on both kinds of file system.
"""

import os
import random
import re
import shutil
import signal
import subprocess
from collections import Counter
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from file_format import Reader, Writer, bech32

BUILD = Path(os.environ["GCMCRYPT_BUILD"])
EXHAUSTIVE = bool(os.environ.get("GCMCRYPT_ALL_FAULTS"))
pytestmark = pytest.mark.skipif(
    bool(re.search("^GCMCRYPT_SANITIZERS:STRING=.", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)),
    reason="the faults would hit the sanitizer's own calls",
)

KEY, NEW_KEY = bytes(range(32)), bytes(range(1, 33))
KEY_TEXT = bech32("GCM-SHARED-KEY-", KEY).encode() + b"\n"
SMALL = random.Random(1).randbytes(40000)
LARGE = random.Random(2).randbytes((2 << 20) + 5)  # enough for two threads
HOLES = SMALL[:5000] + bytes(20000) + SMALL[:5000] + bytes(9000)
GROUP = [f"in/{number:02}" for number in range(16)]
OLD = b"an earlier output"
COMMON = {"key": KEY_TEXT, "new.key": bech32("GCM-SHARED-KEY-", NEW_KEY).encode(), "hex": KEY.hex().encode()}
RAW_CBC = f"--raw-key-file hex --iv {'00' * 16}"

CANNOT_FAIL = re.compile("exit|futex|munmap|madvise|rt_sig|rseq|set_robust|getpid|gettid|brk|sched_yield")
# Those with "+" also fail every later call of that name, as a disk that stays full does.
ERRORS = ["error=EIO:when={}", "error=ENOSPC:when={}+", "error=EINTR:when={}"]
COMMITTING = ("sync_file_range", "linkat", "renameat2", "unlink", "unlinkat")
KILL = "signal=KILL:when={}"


def sealed(data):
    return Writer(1).shared(KEY).finish(data)


def holds(data, key=KEY):
    def check(content):
        file = Reader(content)
        return file.data(file.shared(key)) == data

    return check


def cbc(data):
    padding = 16 - len(data) % 16
    return (
        Cipher(algorithms.AES(KEY), modes.CBC(bytes(16)))
        .encryptor()
        .update(data + bytes([padding]) * padding)
    )


@dataclass
class Case:
    command: str
    before: dict[str, bytes]
    written: dict  # a name, and the test of its content
    removed: dict[str, str] = field(default_factory=dict)  # an input, and the output that it becomes


CASES = {
    "keygen": Case("keygen --shared --import hex -o out", {}, {"out": KEY_TEXT.__eq__}),
    "encrypt": Case("encrypt -k key -j 2 a", {"a": LARGE}, {"a.gcm": holds(LARGE)}),
    "exec": Case("encrypt -k key -f -o out --exec -- cat a", {"a": SMALL, "out": OLD}, {"out": holds(SMALL)}),
    "decrypt": Case("decrypt -k key -f a.gcm", {"a.gcm": sealed(SMALL), "a": OLD}, {"a": SMALL.__eq__}),
    "range": Case(
        "decrypt -k key --range -99 -o out a.gcm", {"a.gcm": sealed(SMALL)}, {"out": SMALL[-99:].__eq__}
    ),
    "salvage": Case("decrypt -k key --salvage -o out a.gcm", {"a.gcm": sealed(SMALL)}, {"out": SMALL.__eq__}),
    "remove": Case("encrypt -k key --remove a", {"a": SMALL}, {"a.gcm": holds(SMALL)}, {"a": "a.gcm"}),
    "tree": Case(
        "decrypt -k key -j 1 --recursive --remove in --output-dir out",
        {"in/a.gcm": sealed(b"a"), "in/sub/b.gcm": sealed(b"b")},
        {"out/a": b"a".__eq__, "out/sub/b": b"b".__eq__},
        {"in/a.gcm": "out/a", "in/sub/b.gcm": "out/sub/b"},
    ),
    "update": Case("encrypt -k key --update a", {"a": SMALL, "a.gcm": sealed(OLD)}, {"a.gcm": holds(SMALL)}),
    "rekey": Case(
        "rekey -k key --new-key new.key a.gcm", {"a.gcm": sealed(SMALL)}, {"a.gcm": holds(SMALL, NEW_KEY)}
    ),
    "remove-and-replace": Case(
        "decrypt -k key -f --remove --preserve --sparse a.gcm",
        {"a.gcm": sealed(HOLES), "a": OLD},
        {"a": HOLES.__eq__},
        {"a.gcm": "a"},
    ),
    # Enough files to share a syncfs.
    "group": Case(
        "encrypt -k key -j 1 --recursive --update --remove in",
        {name: name.encode() for name in GROUP} | {f"{GROUP[0]}.gcm": OLD},
        {f"{name}.gcm": holds(name.encode()) for name in GROUP},
        {name: f"{name}.gcm" for name in GROUP},
    ),
    "cbc-encrypt": Case(
        f"cbc encrypt {RAW_CBC} --remove a", {"a": SMALL}, {"a.enc": cbc(SMALL).__eq__}, {"a": "a.enc"}
    ),
    "cbc-decrypt": Case(
        f"cbc decrypt {RAW_CBC} -j 2 -f a.enc", {"a.enc": cbc(LARGE), "a": OLD}, {"a": LARGE.__eq__}
    ),
}


def run(case, scratch, system, fault=None):
    """Returns the finished process, its trace, and the files that it left."""
    work = scratch / "work"
    shutil.rmtree(work, ignore_errors=True)
    for name, content in (COMMON | case.before).items():
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).write_bytes(content)
        # --update replaces only an output that is no newer than its input.
        os.utime(work / name, (1e9, 1e9 - (name in case.written)))
    # Not the child of --exec, whose faults are its own.
    strace = ["strace", "-qq", "-o", scratch / "trace", *([] if "--exec" in case.command else ["-f"])]
    strace += ["-E", f"LD_PRELOAD={BUILD}/tests/faults/libpoor_system.so", "-E", f"POOR_SYSTEM={system}"]
    strace += ["-e", f"inject={fault}", "-e", f"trace={fault.split(':')[0]}"] if fault else []
    process = subprocess.run(
        [*strace, "gcmcrypt", *case.command.split()], cwd=work, capture_output=True, timeout=60
    )
    files = {str(path.relative_to(work)): path.read_bytes() for path in work.rglob("*") if path.is_file()}
    return process, (scratch / "trace").read_text(), files


def judge(case, process, files, fault="", system=""):
    before = COMMON | case.before
    killed = process.returncode == -signal.SIGKILL and "KILL" in fault
    assert killed or process.returncode in range(5)
    if killed or "unlink" in fault:
        files = {name: content for name, content in files.items() if ".gcmcrypt-" not in name}

    changed = {name for name, content in files.items() if content != before.get(name)}
    gone = before.keys() - files.keys()
    if process.returncode == 0:
        assert (changed, gone) == (case.written.keys(), case.removed.keys())
    elif not killed:
        assert process.stderr or "write" in fault
        assert not gone or "--recursive" in case.command
        # Where names cannot be exchanged, a replacement cannot be taken back once it is made.
        assert not changed or case.removed or "no-tmpfile" in system or "--salvage" in case.command
    assert all(case.removed.get(name) in changed for name in gone)
    if "--salvage" not in case.command or process.returncode != 4:
        assert all(case.written[name](files[name]) for name in changed)


def calls_in(trace):
    """Each call, as its name and its number among its thread's calls of that name."""
    counts, calls, spared, spawned = Counter(), {}, set(), False
    for thread, name, rest in re.findall(r"^(\d* *)(\w+)\((.*)", trace, re.MULTILINE):
        counts[thread, name] += 1
        if "PR_SET_DUMPABLE" in rest:
            spared |= calls.keys()  # the loader's, up to the first call of main()
        calls[name, counts[thread, name]] = None
        # A close that really fails still closes. An injected one would hold the pipe to --exec open.
        if spawned and name == "close":
            spared.add((name, counts[thread, name]))
        spawned = "CLONE_VFORK" in rest or (spawned and name != "close")
    return [call for call in calls if call not in spared and not CANNOT_FAIL.match(call[0])]


def samples_the_group(call, number):
    """Most of its calls are repeated for each file."""
    return call in ("syncfs", "fsync") or (call in COMMITTING and number in (1, 2, 9, 16))


@pytest.fixture(autouse=True)
def private_files():
    os.umask(0o077)


@pytest.mark.parametrize("system", ["", "no-tmpfile"] if EXHAUSTIVE else [""])
@pytest.mark.parametrize("name", CASES)
def test_each_call_fails_in_turn(name, system, tmp_path):
    case, errors, outcomes = CASES[name], cycle(ERRORS), Counter()
    for call, number in calls_in(run(case, tmp_path, system)[1]):
        if name == "group" and not EXHAUSTIVE and not samples_the_group(call, number):
            continue
        for action in [KILL, *(ERRORS if EXHAUSTIVE else [next(errors)])]:
            fault = f"{call}:{action.format(number)}"
            if call == "close" and "--exec" in case.command:
                fault = fault.rstrip("+")  # or it would reach the close that calls_in() spares
            process, trace, files = run(case, tmp_path, system, fault)
            try:
                judge(case, process, files, fault, system)
            except Exception as problem:
                raise AssertionError(
                    f"{fault}: exit {process.returncode}, {process.stderr}\n{trace}"
                ) from problem
            outcomes[process.returncode] += 1
    print(f"\n{name} {system}: {outcomes.total()} faults, by exit status {dict(outcomes)}")
    assert outcomes[-signal.SIGKILL] > 10 and outcomes[1] > 3


@pytest.mark.parametrize(
    "system", ["short-io", "no-tmpfile", "no-tmpfile no-links", "no-threads", "no-locks no-dir-sync", "zfs"]
)
@pytest.mark.parametrize("name", CASES)
def test_a_poor_system_gives_the_right_files(name, system, tmp_path):
    process, trace, files = run(CASES[name], tmp_path, system)
    assert process.returncode == 0, process.stderr
    judge(CASES[name], process, files)
    avoided = {"no-tmpfile": "O_TMPFILE", "no-links": " link(", "no-threads": "CLONE_THREAD"}
    avoided |= {"no-locks": "F_OFD", "zfs": "O_TMPFILE"}
    assert not any(avoided[word] in trace for word in system.split() if word in avoided)

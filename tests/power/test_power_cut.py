"""Cuts the power in a virtual machine, after commands have exited 0, in the middle of trees, and before
unsynced outputs reach the disk.

Each command has a disk of its own, so that none is saved by another's sync. A second boot recovers the disks,
runs --update where that is the remedy, and hands their files to the Python implementation of the format.
tests/power/run is the long form.
"""

import os
import platform
import random
import re
import shutil
import sys
import tarfile
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from guest import Guest, fetch_kernel

sys.path.append(str(Path(__file__).parents[1] / "interop"))
from file_format import Reader, Writer, bech32

ROUNDS = int(os.environ.get("GCMCRYPT_POWER_CUTS", "0"))
FILE_SYSTEMS = {"ext4": "commit=3600", "xfs": "defaults", "btrfs": "commit=300"}
OLD_KEY, NEW_KEY = bytes(range(32)), bytes(range(1, 33))
OLD = b"an earlier output"
# Under this limit a tree makes two groups that share a syncfs, and a small one that does not.
TREE, DESCRIPTORS = [f"tree/{folder}/{number}" for folder in "ab" for number in range(25)], 192


def key_text(key):
    return bech32("GCM-SHARED-KEY-", key).encode() + b"\n"


def data_of(name):
    return random.Random(name).randbytes(3000 if name in TREE else 300000)


@dataclass(frozen=True)
class Form:
    """A name and what it holds, under a key if there is one."""

    name: str
    data: bytes = field(repr=False)
    key: bytes | None = field(default=None, repr=False)

    def content(self):
        return Writer(1).shared(self.key).finish(self.data) if self.key else self.data

    def is_in(self, files):
        if not self.key or self.name not in files:
            return files.get(self.name) == self.data
        try:
            file = Reader(files[self.name])
            return file.data(file.shared(self.key)) == self.data
        except Exception:
            return False


def plain(name):
    return Form(name, data_of(name))


def sealed(name, key=OLD_KEY):
    return Form(f"{name}.gcm", data_of(name), key)


@dataclass
class Case:
    command: str
    changes: list[tuple[Form | None, Form]]  # each file's old form, which goes, and its new one
    kept: tuple[Form, ...] = ()
    cuts: dict[str, int] = field(default_factory=dict)  # the calls to cut it short at, and how many it makes


REKEY = "rekey -k /old.key --new-key /new.key"
IN_A_TREE = {"linkat": len(TREE), "renameat2": len(TREE), "unlink": len(TREE), "syncfs": 4, "fsync": 8}
CASES = {
    "encrypt --remove": Case("encrypt -k /old.key --remove f", [(plain("f"), sealed("f"))]),
    "rekey": Case(f"{REKEY} f.gcm", [(sealed("f"), sealed("f", NEW_KEY))]),
    "decrypt --remove": Case("decrypt -k /old.key --remove f.gcm", [(sealed("f"), plain("f"))]),
    "keygen": Case("keygen --shared --import /old.hex -o k", [(None, Form("k", key_text(OLD_KEY)))]),
    "encrypt -f": Case("encrypt -k /old.key -f f", [(Form("f.gcm", OLD), sealed("f"))], (plain("f"),)),
    "encrypt --sync": Case(
        "encrypt -k /old.key --sync f --output-dir new/er",
        [(None, Form("new/er/f.gcm", data_of("f"), OLD_KEY))],
        (plain("f"),),
    ),
    "tree, encrypt": Case(
        "encrypt -k /old.key -j 1 --recursive --remove tree --output-dir out",
        [(plain(name), Form(f"out/{name[5:]}.gcm", data_of(name), OLD_KEY)) for name in TREE],
        cuts=IN_A_TREE,
    ),
    "tree, rekey": Case(
        f"{REKEY} -j 1 --recursive tree",
        [(sealed(name), sealed(name, NEW_KEY)) for name in TREE],
        cuts=IN_A_TREE,
    ),
    "tree, decrypt": Case(
        "decrypt -k /old.key -j 1 --recursive --remove tree",
        [(sealed(name), plain(name)) for name in TREE],
        cuts=IN_A_TREE,
    ),
}


@dataclass
class Trial:
    file_system: str
    name: str
    cut: tuple[str, int] | None  # or else it runs to its end
    # Whether another program then syncs the directories, which can bring names to disk ahead of their data.
    has_neighbour: bool = False

    def mount_options(self):
        return FILE_SYSTEMS[self.file_system]

    def forms_before(self):
        case = CASES[self.name]
        return filter(None, [*case.kept, *(old for old, _ in case.changes)])

    def recovery(self):
        return ""

    def script(self):
        command = f"gcmcrypt {CASES[self.name].command}"
        if not self.cut:
            return f"(ulimit -n {DESCRIPTORS}; {command})\n"
        call, number = self.cut
        strace = f"strace -f -o /dev/null -e trace={call} -e inject={call}:signal=KILL:when={number}"
        script = f'code=0; (ulimit -n {DESCRIPTORS}; {strace} {command}) || code=$?; [ "$code" = 137 ]\n'
        return script + ("sync $(find . -type d)\n" if self.has_neighbour else "")

    def faults_in(self, files):
        case = CASES[self.name]
        faults = [f"{form} is not whole" for form in case.kept if not form.is_in(files)]
        forms = [*case.kept, *(new for _, new in case.changes)]
        if self.cut:
            forms += [old for old, _ in case.changes]
            files = {name: content for name, content in files.items() if ".gcmcrypt-" not in name}
        for old, new in case.changes:
            if not new.is_in(files) and not (self.cut and old.is_in(files)):
                faults.append(f"{new} is lost")
        whole = {form.name for form in forms if form.is_in(files)}
        faults += [f"{name} is there, with {len(files[name])} bytes" for name in files.keys() - whole]
        return [f"{self}: {fault}" for fault in faults]


# The large file is all written into preallocated space, and --sparse ends the last file with a hole.
UNSYNCED = {
    "small": data_of("small")[:5000],
    "large": (data_of("large") * 4)[: 1 << 20],
    "holes": bytes(1 << 16) + data_of("holes")[:8192] + bytes(1 << 16),
}
UPDATES = {
    "mirror": "encrypt plain",
    "restored": "decrypt sealed",
    "sparse": "decrypt --sparse sealed",
}


@dataclass
class UnsyncedTrial:
    """A mirror and two restores, whose names and times reach the disk while their data does not."""

    file_system: str
    cut = None

    def mount_options(self):
        return "commit=1" if self.file_system == "btrfs" else FILE_SYSTEMS[self.file_system]

    def forms_before(self):
        for name, data in UNSYNCED.items():
            yield Form(f"plain/{name}", data)
            yield Form(f"sealed/{name}.gcm", data, OLD_KEY)

    def updates(self):
        common = "-k /old.key --recursive --update --output-dir"
        return "".join(f"gcmcrypt {command} {common} {folder}\n" for folder, command in UPDATES.items())

    def script(self):
        # Another file's sync commits the journal of ext4 and XFS. Btrfs commits by its timer.
        return (
            self.updates()
            + "touch other; sync other\n"
            + ("sleep 5\n" if self.file_system == "btrfs" else "")
        )

    def recovery(self):
        return f"mkdir cut; cp -r {' '.join(UPDATES)} cut\n{self.updates()}"

    def faults_in(self, files):
        faults = []
        for folder in UPDATES:
            suffix, key = (".gcm", OLD_KEY) if folder == "mirror" else ("", None)
            forms = [Form(f"{folder}/{name}{suffix}", data, key) for name, data in UNSYNCED.items()]
            faults += [f"{form} is wrong after --update" for form in forms if not form.is_in(files)]
            cut = {name.removeprefix("cut/"): data for name, data in files.items() if name.startswith("cut/")}
            if not any(form.name in cut and not form.is_in(cut) for form in forms):
                faults.append(f"the cut took no data from {folder}, so nothing was tested")
        return [f"{self}: {fault}" for fault in faults]


def choose_trials(seed):
    chance = random.Random(seed)
    trees = [name for name, case in CASES.items() if case.cuts]
    trials = []
    for number, file_system in enumerate(FILE_SYSTEMS):
        if seed == 0:
            trials += [Trial(file_system, name, None) for name in (CASES if ROUNDS else list(CASES)[:2])]
        for name in trees * (1 if seed == 0 else 3) if ROUNDS else [trees[number]]:
            call, count = chance.choice(list(CASES[name].cuts.items()))
            trials.append(Trial(file_system, name, (call, chance.randint(1, count)), chance.random() < 0.7))
    return trials + ([UnsyncedTrial(name) for name in FILE_SYSTEMS] if seed == 0 else [])


@pytest.fixture
def guest(tmp_path):
    cache = (Path(os.environ["GCMCRYPT_BUILD"]) / "CMakeCache.txt").read_text()
    if re.search("^GCMCRYPT_SANITIZERS:STRING=.", cache, re.MULTILINE):
        pytest.skip("a sanitizer cannot work under strace")
    if platform.machine() != "x86_64":
        pytest.skip("the guest is x86-64, and runs this machine's programs")
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    for program in ["qemu-system-x86_64", "busybox", *(f"mkfs.{name}" for name in FILE_SYSTEMS)]:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    if not fetch_kernel():
        pytest.skip("apt cannot fetch Debian's kernel")
    machine = Guest(tmp_path / "guest")
    for name, content in {"old.key": key_text(OLD_KEY), "new.key": key_text(NEW_KEY)}.items():
        (machine.root / name).write_bytes(content)
        (machine.root / name).chmod(0o600)
    (machine.root / "old.hex").write_text(OLD_KEY.hex())
    yield machine
    shutil.rmtree(machine.folder)


@pytest.mark.parametrize("seed", range(max(ROUNDS, 1)))
def test_every_file_is_whole_after_a_power_cut(guest, seed):
    trials, mounts, work, recovery = choose_trials(seed), "", "", ""
    for number, trial in enumerate(trials):
        folder = guest.root / f"before/{number}"
        folder.mkdir(parents=True)
        for form in trial.forms_before():
            (folder / form.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / form.name).write_bytes(form.content())
        options = f"-t {trial.file_system} -o {trial.mount_options()}"
        mounts += (
            f"mkdir -p /disks/{number}; mount {options} {guest.add_disk(trial.file_system)} /disks/{number}\n"
        )
        work += f"cd /disks/{number}\n{trial.script()}"
        recovery += f"cd /disks/{number}\n{trial.recovery()}"
    results = guest.add_disk()

    guest.run_and_cut_power(f"{mounts}cp -r /before/* /disks; sync\nexport TERM=dumb\nset -x\n{work}")
    guest.run_and_cut_power(f"{mounts}{recovery}tar -c -C /disks . | dd of={results} bs=1M conv=fsync")

    files = [{} for _ in trials]
    with tarfile.open(guest.disks[-1], "r:") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            _, number, name = member.name.split("/", 2)
            files[int(number)][name] = archive.extractfile(member).read()
    faults = [fault for trial, found in zip(trials, files, strict=True) for fault in trial.faults_in(found)]
    print(f"\n{len(trials)} disks, {sum(bool(trial.cut) for trial in trials)} cut in mid-run")
    assert not faults, "\n".join(faults[:30])

"""Debian's own kernel under qemu, with busybox, strace and gcmcrypt in an initramfs, and no network."""

import lzma
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

KERNEL = Path(__file__).resolve().parents[2] / "build/power/kernel"
PACKAGE = "linux-image-cloud-amd64"
DISK_SIZE = 320 << 20  # sparse; XFS takes no less

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
for module in /modules/*; do insmod $module; done
# Nothing reaches a disk unless a program asks for that.
echo 0 >/proc/sys/vm/dirty_writeback_centisecs
echo 720000 >/proc/sys/fs/xfs/xfssyncd_centisecs
for disk in $(seq {disks}); do until [ -e /dev/nvme0n$disk ]; do sleep 0.1; done; done
# Linux 6.12 names them in the order in which they answer.
for disk in $(seq {disks}); do ln -s nvme0n$disk /dev/disk$(cat /sys/block/nvme0n$disk/nsid); done
sh -e /script && echo "script done"
stty -F /dev/console sane # waits until the console has sent it all
echo b >/proc/sysrq-trigger
"""


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


def fetch_kernel():
    """Unpacks the package, and does not install it. False if apt does not have it."""
    if KERNEL.exists():
        return True
    KERNEL.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=KERNEL.parent) as scratch:
        try:
            image = re.search(
                r"Depends: (linux-image-\S+)", output_of("apt-cache", "depends", PACKAGE, text=True)
            )
            if not image:
                return False
            output_of("apt-get", "-qq", "download", image[1], cwd=scratch, stderr=subprocess.DEVNULL)
        except (OSError, subprocess.CalledProcessError):
            return False
        output_of("dpkg-deb", "-x", *Path(scratch).glob("*.deb"), f"{scratch}/kernel")
        Path(scratch, "kernel").rename(KERNEL)
    return True


def modules_for(names):
    """Their code, each after what it needs. One that is built in has none."""
    files = {path.name.split(".")[0].replace("-", "_"): path for path in KERNEL.rglob("*.ko*")}
    ordered = {}

    def add(name):
        if path := name not in ordered and files.get(name):
            code = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
            for needed in re.search(rb"\0depends=([^\0]*)", code)[1].decode().replace("-", "_").split(","):
                add(needed)
            ordered[name] = code

    for name in names:
        add(name)
    return ordered.values()


class Guest:
    """Disk N, counted from 1, is /dev/diskN. What is put under `root` is in the guest's own root."""

    def __init__(self, folder):
        self.folder, self.root, self.disks = folder, folder / "root", []
        for name in ("bin", "dev", "proc", "sys", "modules"):
            (self.root / name).mkdir(parents=True)
        for program in map(shutil.which, ("busybox", "strace", "gcmcrypt")):
            shutil.copy(program, self.root / "bin")
            libraries = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
            for library in re.findall(r"/\S+", libraries):
                output_of("cp", "--parents", "-L", library, self.root)
        output_of("strip", self.root / "bin/gcmcrypt")
        for number, code in enumerate(modules_for(["nvme", "ext4", "xfs", "btrfs"])):
            (self.root / f"modules/{number:02}.ko").write_bytes(code)

    def add_disk(self, file_system=None):
        """Returns its device in the guest."""
        self.disks.append(self.folder / f"disk{len(self.disks) + 1}")
        with self.disks[-1].open("wb") as disk:
            disk.truncate(DISK_SIZE)
        if file_system:
            output_of(f"mkfs.{file_system}", "-q", self.disks[-1], stderr=subprocess.DEVNULL)
        return f"/dev/disk{len(self.disks)}"

    def run_and_cut_power(self, script):
        """Returns what the console showed."""
        (self.root / "script").write_text(script)
        (self.root / "init").write_text(INIT.replace("{disks}", str(len(self.disks))))
        (self.root / "init").chmod(0o755)
        archive = output_of("sh", "-c", "find . | busybox cpio -o -H newc 2>/dev/null", cwd=self.root)
        (self.folder / "initrd").write_bytes(archive)
        command = ["qemu-system-x86_64", "-accel", "tcg", "-m", "768", "-nodefaults", "-nic", "none"]
        command += ["-display", "none", "-serial", "stdio"]
        command += ["-no-reboot", "-kernel", *KERNEL.glob("boot/vmlinuz*"), "-initrd", self.folder / "initrd"]
        # On a busy host, the kernel's test of its timer fails, and it panics.
        command += ["-append", "console=ttyS0 quiet panic=-1 mitigations=off no_timer_check"]
        command += ["-device", "nvme,serial=disks"]
        for disk in self.disks:
            command += ["-drive", f"file={disk},if=none,id={disk.name},format=raw,cache=unsafe"]
            command += ["-device", f"nvme-ns,drive={disk.name}"]
        console = output_of(*command, stdin=subprocess.DEVNULL, timeout=900).decode(errors="replace")
        assert "script done" in console, console
        return console

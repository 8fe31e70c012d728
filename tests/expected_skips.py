"""The only reasons for which a test may be skipped, each with the cause that excuses it.

A missing tool is no such cause, since tests/run installs the tools.
"""

import os
import platform
import re
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
CAP_SYS_ADMIN = 1 << 21


def field(path: str | Path, name: str) -> str:
    found = re.search(rf"^{name}[ \t]*(.*)", Path(path).read_text(), re.MULTILINE)
    return found[1] if found else ""


def output(*command: str) -> str:
    return subprocess.run(command, cwd=PROJECT, capture_output=True, text=True, check=False).stdout.strip()


def expected_skips(build: Path) -> list[str]:
    """Returns patterns for the reasons whose cause is present on this machine, in this build."""
    cpu = set(field("/proc/cpuinfo", "(?:flags|Features)").split())
    is_x86 = platform.machine() == "x86_64"
    is_admin = os.geteuid() == 0 and int(field("/proc/self/status", "CapEff:"), 16) & CAP_SYS_ADMIN
    sanitizers = field(build / "CMakeCache.txt", "GCMCRYPT_SANITIZERS:STRING=")
    scratch = tempfile.gettempdir()
    is_on_disk = output("stat", "-f", "-c", "%T", scratch) in ("ext2/ext3", "xfs", "btrfs")
    vectors = Path(os.environ.get("GCMCRYPT_VECTORS", PROJECT.parent / "shared/vectors"))

    causes = {
        # Everywhere.
        r"^only the x86 hardware kernels wipe their stack": True,
        r"^a passphrase at full cost takes minutes": True,
        r"tests/real-plugin builds it$|^age-keygen is older than 1\.3": True,  # Debian's age is older
        # The build.
        r"\bsanitizer": sanitizers,
        r"^ThreadSanitizer ": sanitizers == "thread",
        r"^no wheel was built": "GCMCRYPT_PYTHON_SITE" in os.environ,
        # The CPU.
        r"x86|this machine's own kernels|(aesni|bitsliced) kernel on this CPU": not is_x86,
        r"^this CPU .*avx512": not {"avx512vl", "vaes"} <= cpu,
        r"^this CPU .*avx2": not {"avx2", "vaes"} <= cpu,
        r"^this CPU has no zmm16": "avx512vl" not in cpu,
        r"^a CPU without AVX": "avx" not in cpu,
        r"CPU.*aesni|aesni.*CPU|CPU.*armv8|without AES instructions": "aes" not in cpu,
        r"kernel (has no cache|that caches)": not is_x86 or "aes" not in cpu,
        # The system.
        r"\broot\b|namespace|^cannot (mount|make a loop|turn on)|with NAT|destroy sockets": not is_admin,
        r"^cannot make a loop device": not os.path.exists("/dev/loop-control"),
        r"^FUSE ": not os.access("/dev/fuse", os.W_OK),
        r"IPv6": not os.path.exists("/proc/net/if_inet6") or not Path("/proc/net/if_inet6").read_text(),
        r"(few|4,096) descriptors": resource.getrlimit(resource.RLIMIT_NOFILE)[0] < 4096,
        r"this file system|directory is in memory|^no (extended attributes|access lists)": not is_on_disk,
        r"^needs 6 GB": shutil.disk_usage(scratch).free < 10e9,  # other suites take some meanwhile
        r"^apt (offers no arm64|cannot fetch)": platform.freedesktop_os_release()["ID"] != "debian",
        # What neither the checkout nor Debian has.
        r"^NIST's files are missing|/(noise|pq)/.* is missing$": not vectors.exists(),
        r"current rclone|no rclone with": not shutil.which("micromamba"),
        r"not in this checkout's history": output("git", "rev-parse", "--is-shallow-repository") != "false",
    }
    return [reason for reason, is_present in causes.items() if is_present]

"""What the Python package's suites share."""

import contextlib
import os
import random
import re
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
sys.path += [str(PROJECT / "tests/helpers"), str(PROJECT / "tests/interop")]
from daemons import free_address, wait_until  # noqa: E402

BUILD = Path(os.environ["GCMCRYPT_BUILD"])
# The wheel is the same whichever preset is being tested.
WHEELS = PROJECT / "build/wheel"
CHUNK, RECORD, MIB = 16384, 16400, 1 << 20
DATA = random.Random(1).randbytes(3 * MIB + 100)
CHEAP = {"argon2_cost": (1, 8)}


def command(*words, **options):
    return subprocess.check_output([BUILD / "bin/gcmcrypt", *words], timeout=300, **options)


def decrypted(path):
    return command("decrypt", "-k", "my.key", "-o", "-", path)


def is_valid(content):
    verify = [BUILD / "bin/gcmcrypt", "verify", "-k", "my.key", "-"]
    status = subprocess.run(verify, input=content, capture_output=True, timeout=300).returncode
    assert status in (0, 4)
    return status == 0


def new_files():
    return set(os.listdir()) - {"my.key", "team.pub"}


def pip(python, verb, *words):
    """Only the first build compiles, since all share one folder and this environment's build backend."""
    shared = {"SKBUILD_BUILD_DIR": str(WHEELS / "objects"), "PYTHONPATH": sysconfig.get_path("purelib")}
    flags = ["--quiet", "--no-index", "--no-build-isolation", "--check-build-dependencies"]
    flags += ["--ignore-installed"] * (verb == "install")
    subprocess.run([python, "-m", "pip", verb, *flags, *words], check=True, env=os.environ | shared)


def python_command(code, python=sys.executable):
    return [python, "-c", "import gcmcrypt, os, sys\n" + textwrap.dedent(code)]


def run_python(code, status=0, python=sys.executable, **options):
    result = subprocess.run(
        python_command(code, python), capture_output=True, text=True, timeout=300, **options
    )
    assert result.returncode == status, result.stderr
    return result


def examples(heading):
    """The Python code under that heading of the manual."""
    section = (PROJECT / "docs/library.md").read_text().split(f"\n### {heading}\n")[1].split("\n##")[0]
    blocks = re.findall(r"^```python\n(.*?)^```", section, re.MULTILINE | re.DOTALL)
    assert blocks
    return "\n".join(blocks)


class S3Server:
    def __init__(self, root):
        self.bucket = root / "store/lake"
        self.bucket.mkdir(parents=True)
        self.address = free_address()
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://{self.address}",
            "AWS_ACCESS_KEY_ID": "tester",
            "AWS_SECRET_ACCESS_KEY": "password",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "127.0.0.1",
        }

    def empty(self):
        import s3fs

        s3fs.S3FileSystem.clear_instance_cache()
        store = s3fs.S3FileSystem(skip_instance_cache=True)
        for name in store.find("lake"):
            store.rm_file(name)


@contextlib.contextmanager
def start_s3(root):
    server = S3Server(root)
    words = ["setpriv", "--pdeathsig", "KILL", "current-rclone", "serve", "s3", "-v", "--config", os.devnull]
    words += ["--addr", server.address, "--auth-key", "tester,password", server.bucket.parent]
    with open(root / "log", "wb") as log, subprocess.Popen(words, stderr=log) as process:
        try:
            wait_until(lambda: server.address in (root / "log").read_text(), "rclone did not start")
            yield server
        finally:
            process.kill()

"""Starts gcmcryptd for the Python tests, the soak and the benchmarks. It needs only the standard library."""

import contextlib
import json
import os
import random
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from sockets import PATIENCE, listen

PROJECT = Path(__file__).resolve().parents[2]
OWN_CLAIMS = tempfile.TemporaryDirectory()
PORT_CLAIMS = Path(os.environ.get("GCMCRYPT_PORT_CLAIMS", OWN_CLAIMS.name))
# What a test's tunnel has unless it says otherwise, so that a busy machine fails nothing.
PATIENT = {"connect_timeout": PATIENCE, "handshake_timeout": PATIENCE, "max_connections": 1000}


def wait_until(condition, failure="the condition never came true"):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, failure
        time.sleep(0.02)


def free_port():
    """Picks and claims a port as free_port does in common.bash."""
    while True:
        port = random.randrange(10000, 32000)
        # Claimed first, so that this trial never holds a port that another suite is about to bind.
        with contextlib.suppress(OSError):
            (PORT_CLAIMS / f"port-{port}").mkdir()
            with listen(f"127.0.0.1:{port}"):
                return port


def free_address():
    return f"127.0.0.1:{free_port()}"


def previous_release(*options):
    """The folder of its programs, or None if this checkout lacks the history."""
    command = [PROJECT / "tests/compat/build-previous", *options]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if result.returncode == 77:
        return None
    result.check_returncode()
    return Path(result.stdout.strip()) / "bin"


def toml_pairs(values):
    for key, value in values.items():
        is_table = isinstance(value, dict)
        text = f"{{ {', '.join(toml_pairs(value))} }}" if is_table else json.dumps(value, ensure_ascii=False)
        yield f"{key} = {text}"


def toml_table(heading, values):
    return "\n".join([heading, *toml_pairs(values), ""])


class Daemon:
    """A running gcmcryptd, whose files are NAME.toml, NAME.log and NAME.control.

    Each tunnel is a dict of settings over `defaults`, with shared.key unless it names keys, and `settings`
    are those of [daemon]. With `threads=None` the daemon chooses. `upgrade_from` is another program that
    runs until the first upgrade. The daemon is killed when `stack` closes, or the calling thread dies.
    """

    def __init__(
        self,
        stack,
        name,
        *tunnels,
        settings=None,
        threads=2,
        defaults=PATIENT,
        wrapper=(),
        program="gcmcryptd",
        upgrade_from=None,
    ):
        self.name, self.tunnels, self.settings = name, list(tunnels), settings or {}
        self.threads, self.defaults, self.program = threads, defaults, program
        self.configure()
        installed = self.install(upgrade_from) if upgrade_from else program
        command = ["setpriv", "--pdeathsig", "KILL", *wrapper, installed, "-c", f"{name}.toml"]
        with open(f"{name}.log", "wb") as log:
            self.process = subprocess.Popen(command, stderr=log)
        self.pid = self.process.pid
        stack.callback(self.stop)
        wait_until(lambda: "ready: " in self.log() or not self.is_running(), f"{name} did not start")
        assert self.is_running(), self.log()
        if wrapper:
            self.pid = self.status()["pid"]
        if upgrade_from:
            self.install(shutil.which(program))

    def install(self, program):
        link = Path(f"{self.name}.bin/gcmcryptd").absolute()
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(program)
        return link

    def configure(self, threads=None, extra=""):
        """Replaces the file with what `tunnels` and `settings` now hold, and any extra text."""
        self.threads = threads or self.threads
        own = {"control": f"{self.name}.control"} | ({"threads": self.threads} if self.threads else {})
        tables = [toml_table("[daemon]", own | self.settings)]
        tables += (
            toml_table("[[tunnel]]", {"keys": ["shared.key"]} | self.defaults | t) for t in self.tunnels
        )
        draft = Path(f"{self.name}.draft")
        draft.write_text("".join(tables) + extra, encoding="utf-8")
        draft.replace(f"{self.name}.toml")

    def command(self, *words):
        return [self.program, "-c", f"{self.name}.toml", *words]

    def control(self, *words):
        """Returns the output, or raises CalledProcessError."""
        return subprocess.check_output(self.command(*words), text=True, timeout=2 * PATIENCE)

    def reload(self):
        self.configure()
        return self.control("reload")

    def upgrade(self, threads=3):
        self.configure(threads)
        return self.control("upgrade")

    def status(self):
        return json.loads(self.control("status", "--json", "--connections"))

    def holds(self):
        return sum(self.status()["connections_by_thread"])

    def spares(self):
        """How many each tunnel has."""
        return [tunnel["spares"] for tunnel in self.status()["tunnels"]]

    def metrics(self):
        """The lines of the address that `settings` gives for them."""
        command = ["curl", "-sS", "--noproxy", "*", f"http://{self.settings['metrics']}/metrics"]
        return subprocess.check_output(command, text=True).splitlines()

    def descriptors(self):
        # Only root may list an undumpable process's, but since Linux 6.2 the folder's size is their number.
        return os.stat(f"/proc/{self.pid}/fd").st_size or len(os.listdir(f"/proc/{self.pid}/fd"))

    def memory(self, kind="VmRSS"):
        """In bytes."""
        return 1024 * int(re.search(rf"{kind}:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[1])

    def log(self):
        return Path(f"{self.name}.log").read_text(encoding="utf-8", errors="replace")

    def is_running(self):
        return self.process.poll() is None

    def stop(self):
        if self.is_running():
            os.kill(self.pid, 9)
        self.process.wait()
        if "PYTEST_CURRENT_TEST" in os.environ:
            print(self.name, self.log()[-2000:])
        _, sanitizer, report = self.log().partition("Sanitizer")
        assert not sanitizer, report[:8000]

"""Builds the wheel once for all these suites, and has them import what pip installs from it.

GCMCRYPT_PYTHON_SITE may name a folder that already has the package.
"""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from python_support import PROJECT, WHEELS, command, pip, start_s3


def installed_site():
    site = WHEELS / "site"
    sources = [PROJECT / "pyproject.toml", PROJECT / "CMakeLists.txt"]
    sources += [*(PROJECT / "cmake").iterdir(), *(PROJECT / "lib").rglob("*")]
    WHEELS.mkdir(exist_ok=True)
    with open(WHEELS / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not site.exists() or site.stat().st_mtime < max(path.stat().st_mtime for path in sources):
            shutil.rmtree(site, ignore_errors=True)
            shutil.rmtree(WHEELS / "dist", ignore_errors=True)
            pip(sys.executable, "wheel", "--wheel-dir", WHEELS / "dist", PROJECT)
            pip(sys.executable, "install", "--target", site, *(WHEELS / "dist").iterdir())
    return site


SITE = os.environ.get("GCMCRYPT_PYTHON_SITE") or str(installed_site())
sys.path.insert(0, SITE)
os.environ["PYTHONPATH"] = SITE


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """A folder of its own, with my.key and team.pub as the command makes them."""
    monkeypatch.chdir(tmp_path)
    command("keygen", "-o", "my.key", stderr=subprocess.DEVNULL)
    Path("team.pub").write_bytes(command("pubkey", "my.key"))


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    if not shutil.which("current-rclone"):
        pytest.skip("there is no rclone with `serve s3`")
    with start_s3(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch):
    """The server, with an empty bucket `lake`, and the environment that leads every client to it."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    s3_server.empty()
    return s3_server

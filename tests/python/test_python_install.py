"""Installing the package into a fresh environment. tests/python/from-git does so from a git URL."""

import os
import re
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest
from python_support import PROJECT, WHEELS, command, examples, pip, run_python

pytestmark = pytest.mark.skipif("GCMCRYPT_PYTHON_SITE" in os.environ, reason="no wheel was built")


@pytest.fixture
def wheel():
    (only,) = (WHEELS / "dist").iterdir()
    return only


@pytest.mark.parametrize("source", ["wheel", "clone"])
def test_it_works_in_a_fresh_environment(wheel, source):
    venv.create("fresh", symlinks=True)  # pip itself comes from outside
    python = Path("fresh/bin/python").absolute()
    pip(python, "install", wheel if source == "wheel" else PROJECT)
    code = examples("Files and bytes") + "print('gcmcrypt', gcmcrypt.__version__, '\\n' + gcmcrypt.__file__)"
    *_, version, place = run_python(code, python=python, env={}).stdout.splitlines()
    assert version.split() == command("--version").decode().split()[:2]
    assert Path(place).is_relative_to(python.parents[1])


def test_the_wheel_needs_only_the_c_library_and_exports_only_its_entry(wheel):
    assert "-cp311-abi3-" in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        assert {"gcmcrypt/py.typed", "gcmcrypt/_native.pyi"} < set(archive.namelist())
        assert all(re.match(r"gcmcrypt(/[\w.]+$|-.*dist-info/)", name) for name in archive.namelist())
        module = archive.extract("gcmcrypt/_native.abi3.so")
    dynamic = subprocess.check_output(["readelf", "--dynamic", module], text=True)
    needed = set(re.findall(r"NEEDED.*\[(?:lib)?(\w+)", dynamic))
    assert "c" in needed and needed <= {"c", "m", "gcc_s", "ld"} and "PATH" not in dynamic
    assert subprocess.check_output(["nm", "-D", "--defined-only", "-j", module]).split() == [
        b"PyInit__native"
    ]


def test_building_it_looks_for_none_of_the_programs_dependencies():
    cache = (WHEELS / "objects/CMakeCache.txt").read_text()
    assert "libsodium" in cache and not re.search("libuv|libsystemd|CLI11|nlohmann|toml|GTest", cache)


def test_a_users_type_checker_sees_each_modes_file():
    Path("user.py").write_text(
        "import gcmcrypt, csv\n"
        "gcmcrypt.open('a', 'wt', keys='k', armor=True).finish()\n"
        "data: bytes = gcmcrypt.open('a', keys=['k']).read_at(0, 1)\n"
        "csv.reader(gcmcrypt.open('a', 'rt', keys=gcmcrypt.Keys('k')))\n"
        "gcmcrypt.open('a', 'wb', keys='k').write('text')\n"
    )
    result = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "user.py"], capture_output=True, text=True
    )
    assert re.findall(r"^user.py:(\d): error", result.stdout, re.MULTILINE) == ["5"], result.stdout

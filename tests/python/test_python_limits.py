"""Endless or huge input to the package, in a process with little memory and CPU."""

import pytest
from python_support import run_python

CAPPED = """
import io, resource
resource.setrlimit(resource.RLIMIT_DATA, (256 << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

class Endless(io.RawIOBase):
    "A start, and then one byte for ever. If it can seek, it has an exbibyte."
    def __init__(self, start, filler, can_seek):
        self.start, self.filler, self.can_seek, self.position = start, filler, can_seek, 0
    def seekable(self):
        return self.can_seek
    def seek(self, offset, whence=0):
        self.position = offset + [0, self.position, 1 << 60][whence]
        return self.position
    def read(self, size):
        self.position += size
        return self.start[self.position - size : self.position].ljust(size, self.filler)
"""


@pytest.mark.parametrize("can_seek", [False, True])
@pytest.mark.parametrize(
    ("start", "filler", "message"),
    [
        ("b''", b"\n", "first 64 KiB"),
        (r"b'\x89GCM\r\n\x1a\n\x01\x04\x00'", b"\xff", "2 MiB"),
        (r"b'-----BEGIN GCMCRYPT FILE-----\n'", b"A", "magic number"),
        ("gcmcrypt.encrypt(bytes(20000), keys='my.key')", b"\0", "DamagedError"),
    ],
)
def test_an_endless_file_is_refused(start, filler, message, can_seek):
    code = f"gcmcrypt.open(Endless({start}, {filler}, {can_seek}), keys='my.key').read()"
    error = run_python(CAPPED + code, status=1).stderr.splitlines()[-1]
    assert "DamagedError" in error and message in error


@pytest.mark.parametrize("arguments", ["'/dev/zero'", "'/dev/urandom'", "text='#' * (64 << 20)"])
def test_endless_keys_are_refused(arguments):
    error = run_python(CAPPED + f"gcmcrypt.Keys({arguments})", status=1).stderr.splitlines()[-1]
    assert "UsageError" in error and "too large" in error


def test_a_range_may_ask_for_more_than_there_is():
    code = """
file = gcmcrypt.open(io.BytesIO(gcmcrypt.encrypt(b'hello', keys='my.key')), keys='my.key')
print(file.read_at(1, 1 << 62), file.read_at(1 << 62, 1 << 62))
"""
    assert run_python(CAPPED + code).stdout == "b'ello' b''\n"

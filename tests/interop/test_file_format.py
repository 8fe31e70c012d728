"""gcmcrypt against the Python implementation, both ways, and on headers that gcmcrypt would not write."""

import json
import os
import random
import struct
import subprocess
from pathlib import Path

import pytest
from file_format import PASSPHRASE, RECIPIENTS, SHARED, X25519, Reader, Writer, bech32, public_of

SHARED_KEY, SECRET_KEY = bytes(range(32)), bytes(range(100, 132))
PUBLIC_KEY, OTHER_PUBLIC = public_of(SECRET_KEY), public_of(bytes(range(1, 33)))
WORDS = "ho\u0308rse"
KEYS = ["-k shared.key", "-k secret.key", "--passphrase-env WORDS"]
CHEAP = "--kdf-memory 64K --kdf-passes 1"
# The last passes records 255 and 256, where the kernels' counter table changes.
SIZES = [0, 1, 16383, 16384, 16385, 262144, 16384 * 530 + 7]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WORDS", WORDS)
    os.umask(0o077)
    Path("shared.key").write_text(bech32("GCM-SHARED-KEY-", SHARED_KEY))
    Path("secret.key").write_text(bech32("GCM-SECRET-KEY-", SECRET_KEY))


def gcmcrypt(arguments, given=b"", code=0):
    """Returns stdout, or stderr if a failure is expected."""
    result = subprocess.run(["gcmcrypt", *arguments.split()], input=given, capture_output=True, timeout=60)
    assert result.returncode == code, result.stderr
    assert code == 0 or result.stdout == b""
    return result.stderr if code else result.stdout


def passphrase_slot(passes, memory_kib):
    return struct.pack(">II", passes, memory_kib) + bytes(96)


@pytest.mark.parametrize("size", SIZES)
def test_python_reads_ours(size):
    data = random.Random(size).randbytes(size)
    Path("data").write_bytes(data)
    options = f"encrypt {' '.join(KEYS)} {CHEAP} -j 3 -o -"
    for content in gcmcrypt(f"{options} data"), gcmcrypt(options, data):
        file = Reader(content)
        file_key = file.shared(SHARED_KEY)
        assert file.x25519(SECRET_KEY) == file.passphrase(WORDS) == file_key
        assert file.recipients(file_key) == PUBLIC_KEY
        assert file.data(file_key) == data


@pytest.mark.parametrize("size", SIZES)
def test_we_read_pythons(size):
    data = random.Random(size).randbytes(size)
    writer = Writer(6).raw(77, b"from the future").x25519(OTHER_PUBLIC).passphrase(WORDS).x25519(PUBLIC_KEY)
    content = writer.shared(SHARED_KEY).recipients(OTHER_PUBLIC, PUBLIC_KEY).finish(data)
    Path("data.gcm").write_bytes(content)
    for keys in KEYS:
        assert gcmcrypt(f"decrypt {keys} -j 3 -o - data.gcm") == gcmcrypt(f"decrypt {keys}", content) == data
    facts = json.loads(gcmcrypt("inspect -k shared.key --json data.gcm"))
    assert facts["recipients"] == [bech32("gcm", OTHER_PUBLIC), bech32("gcm", PUBLIC_KEY)]
    assert (facts["data_size"], facts["slots"][0]) == (size, {"type": "unknown", "id": 77})


def test_rekey_draws_a_new_file_key():
    data = random.Random(0).randbytes(SIZES[-1])
    writer = Writer(1).shared(SHARED_KEY)
    Path("data.gcm").write_bytes(writer.finish(data))
    gcmcrypt("rekey -k shared.key --new-key secret.key data.gcm")
    file = Reader(Path("data.gcm").read_bytes())
    assert file.x25519(SECRET_KEY) != writer.file_key
    assert file.data(file.x25519(SECRET_KEY)) == data


def test_nothing_random_is_used_twice():
    files = []
    for _ in range(2):
        for name in "ab":
            Path(name).touch()
        gcmcrypt(f"encrypt {' '.join(KEYS)} -r {bech32('gcm', OTHER_PUBLIC)} {CHEAP} -f a b")
        files += [Reader(Path(f"{name}.gcm").read_bytes()) for name in "ab"]
    fresh = [file.shared(SHARED_KEY) for file in files] + [file.payload[:24] for file in files]
    fresh += [file.bodies[PASSPHRASE][24:56] for file in files]
    fresh += [body[:32] for file in files for kind, body in file.slots if kind in (SHARED, X25519)]
    assert len(set(fresh)) == len(fresh) == 24
    argon2_salts = [file.bodies[PASSPHRASE][8:24] for file in files]
    assert argon2_salts[0] == argon2_salts[1] != argon2_salts[2] == argon2_salts[3]


def test_import_keeps_the_key_bytes():
    imported = gcmcrypt("keygen --shared --import -", SHARED_KEY.hex().encode())
    assert imported.decode().strip() == Path("shared.key").read_text()


@pytest.mark.parametrize(
    ("slots", "message"),
    [
        ([(SHARED, bytes(79))], b"wrong length"),
        ([(PASSPHRASE, bytes(105))], b"wrong length"),
        ([(X25519, b"")], b"wrong length"),
        ([(RECIPIENTS, bytes(47))], b"wrong length"),
        ([(PASSPHRASE, passphrase_slot(0, 64))], b"invalid Argon2 cost"),
        ([(PASSPHRASE, passphrase_slot(1, 7))], b"invalid Argon2 cost"),
        ([(PASSPHRASE, passphrase_slot(1, 8))] * 2, b"only once"),
        ([(RECIPIENTS, bytes(16))] * 2, b"only once"),
        ([(99, b"")] * 1024, b"1 to 1024"),
        ([(99, bytes(65535))] * 32, b"2 MiB"),
    ],
)
def test_a_malformed_header_is_refused_though_a_key_fits(slots, message):
    writer = Writer(len(slots) + 1).shared(SHARED_KEY)
    for slot in slots:
        writer.raw(*slot)
    assert message in gcmcrypt("decrypt -k shared.key", writer.finish(b"text"), 4)


def test_the_largest_header_is_read():
    writer = Writer(1024)
    for _ in range(1022):
        writer.raw(99, bytes(2000))
    writer.shared(SHARED_KEY).raw(99, bytes((2 << 20) - len(writer.header) - 3))
    assert len(writer.header) == 2 << 20
    assert gcmcrypt("decrypt -k shared.key", writer.finish(b"text")) == b"text"


def test_a_writer_stops_at_1024_slots():
    keys = [bech32("gcm", public_of(os.urandom(32))) for _ in range(1023)] + [bech32("gcm", PUBLIC_KEY)]
    Path("all.pub").write_text("\n".join(keys))
    assert b"1025 slots" in gcmcrypt("encrypt -R all.pub", code=2)
    assert (
        gcmcrypt("decrypt -k secret.key", gcmcrypt("encrypt -R all.pub --hide-recipients", b"text"))
        == b"text"
    )


@pytest.mark.parametrize("cost", [(1, (1 << 20) + 1), (17, 1 << 20), (0xFFFFFFFF, 0xFFFFFFFF)])
def test_a_costly_passphrase_is_refused_and_stops_no_key(cost):
    content = Writer(2).raw(PASSPHRASE, passphrase_slot(*cost)).shared(SHARED_KEY).finish(b"text")
    assert b"--allow-costly-kdf" in gcmcrypt("decrypt", content, 2)
    assert gcmcrypt("decrypt --passphrase-env WORDS -k shared.key", content) == b"text"


def test_the_cost_limit_can_be_lifted():
    content = Writer(1).raw(PASSPHRASE, passphrase_slot(1, (1 << 20) + 4)).finish(b"")
    assert b"wrong passphrase" in gcmcrypt("decrypt --passphrase-env WORDS --allow-costly-kdf", content, 3)


def test_an_all_zero_x25519_result_is_refused():
    assert b"weak public key" in gcmcrypt(f"encrypt -r {bech32('gcm', bytes(32))}", code=2)
    writer = Writer(1)
    writer.sealed(X25519, bytes(32), bytes(32), bytes(32) + PUBLIC_KEY, writer.file_key)
    gcmcrypt("decrypt -k secret.key", writer.finish(b"text"), 3)


def test_the_first_slot_that_opens_decides():
    writer = Writer(2)
    writer.sealed(SHARED, bytes(32), SHARED_KEY, bytes(32), b"not the file key, but just as long"[:32])
    gcmcrypt("decrypt -k shared.key", writer.shared(SHARED_KEY).finish(b"text"), 4)


@pytest.mark.parametrize(
    "add_list", [lambda writer: writer.raw(RECIPIENTS, bytes(48)), lambda writer: writer.recipients()]
)
def test_a_false_recipient_list_stops_only_those_who_rely_on_it(add_list):
    Path("data.gcm").write_bytes(add_list(Writer(2).x25519(PUBLIC_KEY)).finish(b"text"))
    assert gcmcrypt("decrypt -k secret.key -o - data.gcm") == b"text"
    assert b"list of recipients" in gcmcrypt("inspect -k secret.key data.gcm", code=4)
    assert b"list of recipients" in gcmcrypt("rekey -k secret.key --new-key shared.key data.gcm", code=4)

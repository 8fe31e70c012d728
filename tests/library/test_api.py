"""The shared library against the Python reference and the command, at odd sizes around each boundary."""

import base64
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "interop"))
from file_format import Reader, Writer, bech32, public_of  # noqa: E402

BIN = Path(os.environ["GCMCRYPT_BUILD"]) / "bin"
CHUNK, RECORD, MIB = 16384, 16400, 1 << 20
KEY = bytes(range(32))
DATA = random.Random(1).randbytes(3 * MIB)
SIZES = [0, 1, *(n * CHUNK + odd for n in (1, 2, 4, 16) for odd in (-1, 0, 1))]
WRITES = ["7", "0,1,16383", "150,16400", "149,65600", "151,4099", "9999999"]
WRITES += [str(size + odd) for size in (CHUNK, RECORD, 4 * CHUNK) for odd in (-1, 0, 1)]
ARMOR, HIDE_RECIPIENTS = 1, 2


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shared.key").write_text(bech32("GCM-SHARED-KEY-", KEY))
    Path("data").write_bytes(DATA[:40000])


def api(*steps, status=0, **options):
    result = subprocess.run(
        [BIN / "api_driver", *steps], capture_output=True, text=True, timeout=300, **options
    )
    assert result.returncode == status, result.stderr
    assert len(result.stderr.splitlines()) == (status != 0)
    return result.stdout + result.stderr


def command(*words):
    return subprocess.run([BIN / "gcmcrypt", *words], check=True, stdout=subprocess.PIPE, timeout=300).stdout


def armored(file):
    text = base64.b64encode(file)
    lines = [text[at : at + 64] for at in range(0, len(text), 64)]
    return b"\n".join([b"-----BEGIN GCMCRYPT FILE-----", *lines, b"-----END GCMCRYPT FILE-----", b""])


@pytest.mark.parametrize("flags", [0, ARMOR])
@pytest.mark.parametrize("size", SIZES)
def test_the_reference_reads_what_any_writes_make(size, flags):
    Path("data").write_bytes(DATA[:size])
    api(
        "key=shared.key", f"flags={flags}", *(f"encrypt=data,{i},{writes}" for i, writes in enumerate(WRITES))
    )
    file_keys = set()
    for i in range(len(WRITES)):
        file = Path(str(i)).read_bytes()
        if flags:
            text, file = file, base64.b64decode(b"".join(file.splitlines()[1:-1]))
            assert text == armored(file)
        reader = Reader(file)
        file_keys.add(reader.shared(KEY))
        assert reader.data(reader.shared(KEY)) == DATA[:size]
    assert len(file_keys) == len(WRITES)


@pytest.mark.parametrize("form", [bytes, armored])
@pytest.mark.parametrize("size", SIZES)
def test_any_writes_decrypt_what_the_reference_made(size, form):
    Path("file").write_bytes(form(Writer(1).shared(KEY).finish(DATA[:size])))
    api("key=shared.key", *(f"decrypt=file,{i},{writes}" for i, writes in enumerate(WRITES)))
    for i in range(len(WRITES)):
        assert Path(str(i)).read_bytes() == DATA[:size]


@pytest.mark.parametrize("size", [0, 1, CHUNK, 2 * CHUNK + 1, 2 * MIB + CHUNK])
def test_ranges_around_each_boundary(size):
    Path("file").write_bytes(Writer(1).shared(KEY).finish(DATA[:size]))
    edges = {max(edge + odd, 0) for edge in (0, CHUNK, MIB, size) for odd in (-1, 0, 1)}
    ranges = [(start, end - start) for start in edges for end in edges if end >= start]
    sizes = api(
        "key=shared.key", *(f"read=file,{i},{start},{length}" for i, (start, length) in enumerate(ranges))
    )
    assert set(sizes.split()) == {str(size)}
    for i, (start, length) in enumerate(ranges):
        assert Path(str(i)).read_bytes() == DATA[:size][start : start + length]


def test_public_keys_and_passphrases_against_the_reference():
    Path("public").write_text(bech32("gcm", public_of(KEY)))
    Path("secret").write_text(bech32("GCM-SECRET-KEY-", KEY))
    api(
        "key=public",
        "passphrase=cafe\u0301",
        "encrypt=data,listed,999",
        f"flags={HIDE_RECIPIENTS}",
        "encrypt=data,hidden,999",
    )
    listed, hidden = (Reader(Path(name).read_bytes()) for name in ("listed", "hidden"))
    assert listed.data(listed.x25519(KEY)) == listed.data(listed.passphrase("caf\u00e9")) == DATA[:40000]
    assert listed.bodies[2][:8] == bytes.fromhex("00000002 00000040")
    assert listed.recipients(listed.x25519(KEY)) == public_of(KEY)
    assert sorted(hidden.bodies) == [2, 3]

    Path("file").write_bytes(Writer(2).x25519(public_of(KEY)).passphrase("phrase").finish(b"hello"))
    for key in "key=secret", "passphrase=phrase":
        api(key, "decrypt=file,out,1")
        assert Path("out").read_bytes() == b"hello"


def make_key(name, kind):
    if kind == "ssh":
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", name], check=True)
    else:
        command("keygen", "-o", name, *["--pq"] * (kind == "pq"))
        Path(f"{name}.pub").write_bytes(command("pubkey", name))


@pytest.mark.parametrize("kind", ["x25519", "pq", "ssh"])
def test_each_kind_of_key_and_sender_trades_with_the_command(kind):
    make_key("me", kind)
    make_key("host", kind)
    api("key=me.pub", "sender=host", "encrypt=data,ours,5000", "encrypt=data,again,5000")
    assert command("decrypt", "-k", "me", "--from-file", "host.pub", "-o", "-", "ours") == DATA[:40000]
    assert Path("ours").read_bytes()[14:46] != Path("again").read_bytes()[14:46], (
        "they share an encapsulation"
    )

    command("encrypt", "-R", "me.pub", "--sender", "host", "-o", "theirs", "data")
    api("key=me", "from=host.pub,3600", "decrypt=theirs,out,5000", "read=theirs,part,20000,5")
    assert Path("out").read_bytes() == DATA[:40000]
    assert Path("part").read_bytes() == DATA[20000:20005]
    api("key=me", "from=me.pub,0", "decrypt=theirs,out,5000", status=5)


def test_a_file_that_is_too_old_is_refused():
    make_key("me", "x25519")
    api("key=me", "sender=me", "encrypt=data,file,5000")
    time.sleep(2.1)
    api("key=me", "from=me.pub,0", "decrypt=file,out,5000")
    assert "old" in api("key=me", "from=me.pub,1", "decrypt=file,out,5000", status=5)


def test_a_costly_passphrase_is_refused_in_words_that_name_no_flag():
    cost = (1).to_bytes(4, "big") + (2**32 - 1).to_bytes(4, "big")
    Path("file").write_bytes(Writer(1).raw(2, cost + bytes(96)).finish(b""))
    assert "--" not in api("passphrase=x", "decrypt=file,out,99", status=2)


def test_ssh_keys_that_cannot_be_used_are_named():
    subprocess.run(["ssh-keygen", "-q", "-t", "ecdsa", "-N", "", "-f", "ecdsa"], check=True)
    subprocess.run(
        ["ssh-keygen", "-q", "-t", "ed25519", "-a", "1", "-N", "phrase", "-f", "locked"], check=True
    )
    assert "ecdsa-sha2-nistp256" in api("key=ecdsa.pub", status=2)
    assert "an SSH key that has a passphrase" in api("key=locked", status=2)
    Path("team").write_bytes(Path("ecdsa.pub").read_bytes() + Path("locked.pub").read_bytes())
    assert api("key=team", "encrypt=data,file,5000") == ""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_key_file_as_windows_saves_it(encoding):
    Path("saved").write_bytes(f"# mine\r\n{Path('shared.key').read_text()}\r\n".encode(encoding))
    api("key=saved", "encrypt=data,file,5000")
    assert Reader(Path("file").read_bytes()).shared(KEY)


def test_an_unknown_kernel_is_an_error():
    environment = os.environ | {"GCMCRYPT_KERNEL": "none"}
    assert "GCMCRYPT_KERNEL" in api("key=shared.key", "encrypt=data,file,99", status=2, env=environment)

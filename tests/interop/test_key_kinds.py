"""Post-quantum, SSH and plugin slots, and passphrases beyond ASCII, against the Python implementation."""

import base64
import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.serialization import load_ssh_private_key
from file_format import (
    PLUGIN,
    READER,
    RECIPIENTS,
    X25519,
    XWING,
    Reader,
    Writer,
    bech32,
    public_of,
    xwing_encapsulate,
)
from parties import ALICE, PAT, PLUGIN_STANZAS, QUINN, SHARED_KEY, key_files, refusal, run  # noqa: F401

TOKEN = bech32("age1scripted", b"token")
TOKEN_ID = TOKEN.rpartition("1")[2][:-6]


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """Puts the scripted plugin on PATH, with its identity in token.key."""
    script = Path(__file__).parents[1] / "helpers/scripted_plugin.py"
    Path("age-plugin-scripted").write_text(f'#!/bin/sh\nexec {sys.executable} -IS {script} "$@"\n')
    Path("age-plugin-scripted").chmod(0o700)
    Path("token.key").write_text(bech32("AGE-PLUGIN-SCRIPTED-", b"token"))
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("PLUGIN_LOG", str(tmp_path / "plugin.log"))


def masked(secret):
    """What the scripted plugin does to a secret, either way."""
    return bytes(a ^ b for a, b in zip(hashlib.sha256(TOKEN_ID.encode()).digest(), secret, strict=False))


def stanza_for(secret):
    return f"-> scripted {TOKEN_ID}\n".encode() + base64.b64encode(masked(secret)).rstrip(b"=") + b"\n"


def ssh_key(name, *options):
    """Returns the X25519 secret of an ed25519 key, by RFC 8032's expansion."""
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", name, *options], check=True)
    seed = load_ssh_private_key(Path(name).read_bytes(), None).private_bytes_raw()
    return hashlib.sha512(seed).digest()[:32]


def test_python_reads_each_kind(plugin):
    keys = f"-r {TOKEN} -r {QUINN.text} -R alice.pub -r {bech32('age1pq', PAT.public)}"
    file = Reader(run(f"encrypt {keys}", b"text").stdout)
    assert [kind for kind, _ in file.slots] == [
        X25519,
        XWING,
        XWING,
        PLUGIN,
        RECIPIENTS,
        READER,
        READER,
        READER,
    ]
    file_key = file.xwing(PAT.seed)
    secret = masked(base64.b64decode(file.stanzas().split()[-1] + b"=="))
    assert file.plugin(secret) == file.x25519(ALICE.seed) == file_key
    assert file.readers(file_key) == [b"\1" + QUINN.public, b"\1" + PAT.public, b"\2" + TOKEN.encode()]
    assert file.data(file_key) == b"text"


def test_we_read_each_kind(plugin):
    secret = os.urandom(16)
    writer = (
        Writer(7).plugin(stanza_for(secret), secret).reader(2, TOKEN.encode()).xwing(QUINN.public).filler(0)
    )
    content = writer.xwing(PAT.public).reader(1, QUINN.public).reader(1, PAT.public).finish(b"text")
    Path("age.key").write_text(bech32("AGE-SECRET-KEY-PQ-", PAT.seed))
    for key in "token", "quinn", "pat", "age":
        assert run(f"decrypt -k {key}.key", content).stdout == b"text"
    assert json.loads(run("inspect --json -k pat.key", content).stdout)["recipients"] == [
        TOKEN,
        QUINN.text,
        PAT.text,
    ]


def test_an_ssh_key_is_an_x25519_key():
    secret = ssh_key("id")
    file = Reader(run("encrypt -R id.pub", b"text").stdout)
    assert file.recipients(file.x25519(secret)) == public_of(secret)
    assert run("decrypt -k id", Writer(1).x25519(public_of(secret)).finish(b"text")).stdout == b"text"


@pytest.mark.parametrize("hidden", [False, True])
def test_one_encapsulation_a_run_unless_recipients_are_hidden(plugin, hidden):
    files = []
    for _ in range(2):
        for name in "abc":
            Path(name).touch()
        run(f"encrypt -f -j 3 -R pat.pub -r {TOKEN} {'--hide-recipients' * hidden} a b c")
        files += [Reader(Path(f"{name}.gcm").read_bytes()) for name in "abc"]
    for kind in XWING, PLUGIN:
        assert len({file.bodies[kind][:-80] for file in files}) == (6 if hidden else 2)
        assert len({file.bodies[kind][-80:-48] for file in files}) == 6
    assert (READER in files[0].bodies) != hidden


def test_a_remembered_ciphertext_is_not_confused_with_a_near_one():
    ciphertext, secret = xwing_encapsulate(PAT.public)
    near = bytes([ciphertext[0] ^ 1]) + ciphertext[1:]
    for name, each in ("a", near), ("b", ciphertext), ("c", near), ("d", ciphertext):
        Path(f"{name}.gcm").write_bytes(Writer(1).xwing(PAT.public, (each, secret)).finish(b"text"))
    refusal("decrypt -j 1 -k pat.key a.gcm b.gcm c.gcm d.gcm", code=3)
    assert [Path(name).exists() for name in "abcd"] == [False, True, False, True]


def test_rekey_takes_no_encapsulation_from_a_file():
    Path("a.gcm").write_bytes(Writer(2).xwing(PAT.public).reader(1, PAT.public).finish(b"text"))
    before = Reader(Path("a.gcm").read_bytes()).bodies[XWING][:1120]
    run("rekey -k pat.key --add-file alice.pub a.gcm")
    assert Reader(Path("a.gcm").read_bytes()).bodies[XWING][:1120] != before


def test_a_thousand_hostile_slots_cost_one_run_of_a_plugin(plugin):
    writer = Writer(1024)
    for number in range(500):
        writer.raw(XWING, os.urandom(1200)).raw(PLUGIN, f"-> other {number}\n\n".encode() + bytes(80))
    for _ in range(24):
        writer.raw(READER, os.urandom(1233))
    refusal("decrypt -k pat.key -k token.key", writer.finish(b"text"), 3)
    assert Path("plugin.log").read_text().count("identity-v1") == 1


@pytest.mark.parametrize(
    "listed",
    [
        [(1, PAT.public)],
        [(2, b"age1x\x1b[2J")],
        [(2, bech32("AGE-PLUGIN-X-", b"").encode())],
        [(2, TOKEN.encode())] * 2,
    ],
)
def test_a_list_must_match_its_slots(listed):
    writer = Writer(2 + len(listed)).shared(SHARED_KEY).plugin(PLUGIN_STANZAS, bytes(16))
    for entry in listed:
        writer.reader(*entry)
    assert run("decrypt -k shared.key", writer.finish(b"text")).stdout == b"text"
    assert "list of recipients" in refusal("inspect -k shared.key", writer.finish(b"text"), 4)


@pytest.mark.parametrize(
    ("public", "message"),
    [
        (b"\xff\xff" + PAT.public[2:], "not a valid post-quantum public key"),
        (PAT.public[:-1] + bytes([PAT.public[-1] | 0x80]), "not a valid post-quantum public key"),
        (PAT.public[:-32] + bytes(32), "weak public key"),
        (PAT.public[:-1], "mistyped or cut short"),
    ],
    ids=["coefficient", "top bit", "low order", "short"],
)
def test_a_bad_post_quantum_key_is_refused(public, message):
    assert message in refusal(f"encrypt -a -r {bech32('gcm1pq', public)}")


# As typed; in NFC; and as release 1.0.0 took it with a utf8proc before 2.11.2.
HANGUL = [
    ("\uac00\u11a7", "\uac00\u11a7", "\uac00"),
    ("\u1100\u1161\u11a7\u11a7\u11a8x", "\uac00\u11a7\u11a7\u11a8x", "\uac01x"),
    (
        "\u11a7\uac01\u11a7o\u0308\uac1c\u11a7",
        "\u11a7\uac01\u11a7\xf6\uac1c\u11a7",
        "\u11a7\uac01\u11a7\xf6\uac1c",
    ),
]


@pytest.mark.parametrize(("typed", "normal", "old"), HANGUL)
def test_a_passphrase_opens_whichever_utf8proc_wrote_the_file(monkeypatch, typed, normal, old):
    monkeypatch.setenv("WORDS", typed)
    for form in normal, old:
        content = Writer(1).passphrase(form.encode()).finish(b"text")
        assert run("decrypt --passphrase-env WORDS", content).stdout == b"text"
    file = Reader(run("encrypt --passphrase-env WORDS --kdf-memory 64K --kdf-passes 1", b"text").stdout)
    assert file.data(file.passphrase(normal.encode())) == b"text"

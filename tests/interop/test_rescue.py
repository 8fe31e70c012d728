"""packaging/gcmcrypt-rescue.py, with a current `cryptography` and with the system's, which lacks much."""

import functools
import importlib.util
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.mlkem import MLKEM768PrivateKey
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from daemons import PROJECT
from file_format import Writer
from parties import ALICE, BOB, PAT, PLUGIN_STANZAS, SHARED_KEY, key_files, run  # noqa: F401

SCRIPT = PROJECT / "packaging/gcmcrypt-rescue.py"
SAMPLES = sorted((PROJECT / "tests/samples").glob("*/*.gcm"))
SYSTEM_PYTHON = os.environ.get("GCMCRYPT_RESCUE_PYTHON", "/usr/bin/python3")
IS_CHOSEN = "GCMCRYPT_RESCUE_PYTHON" in os.environ
CHEAP = "--kdf-memory 64K --kdf-passes 1"
DATA = random.Random(1).randbytes(40000)
START, RECORD = 150, 16400  # in a file with one shared key

specification = importlib.util.spec_from_file_location("script", SCRIPT)
script = importlib.util.module_from_spec(specification)
specification.loader.exec_module(script)


@pytest.fixture(params=[sys.executable, SYSTEM_PYTHON], ids=["current", "system"])
def python(request):
    if subprocess.run([request.param, "-c", "import cryptography"]).returncode:
        pytest.skip("the system's Python has no `cryptography`")
    return request.param


def rescue(*arguments, given=b"", code=0, python=sys.executable):
    """Returns the data, or for a failure the one line that it printed. There is no terminal."""
    command = [python, SCRIPT, *arguments]
    result = subprocess.run(command, input=given, capture_output=True, start_new_session=True, timeout=3000)
    assert result.returncode == code, result.stderr
    if code == 0:
        return result.stdout
    assert DATA.startswith(result.stdout) and len(result.stdout) % 16384 == 0
    [line] = result.stderr.decode().splitlines()
    return line


@pytest.fixture
def outcome(capfdbinary, monkeypatch):
    """Runs it in this process, which is a hundred times cheaper. Returns the exit code and the output."""

    def outcome(content, *arguments):
        Path("in.gcm").write_bytes(content)
        monkeypatch.setattr(sys, "argv", ["rescue", *arguments, "in.gcm"])
        return script.main(), capfdbinary.readouterr().out

    return outcome


def data_of(sample):
    return bytes(i % 251 for i in range(int(sample.stem.split("-")[1])))


def openers(sample):
    """See tests/samples/README.md."""
    kind = sample.name.split("-")[0]
    kinds = {"sender": ["x25519", "xwing"]}.get(kind, [kind])
    if kind in ("mixed", "armored", "hidden"):
        kinds = ["shared", "x25519", "passphrase"]
    for kind in kinds:
        key = sample.with_name(f"{kind}.key")
        yield ["-k", key] if key.exists() else ["--passphrase-file", key.with_suffix(".txt")]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_frozen_sample_opens_with_each_of_its_keys(python, sample):
    if python == SYSTEM_PYTHON and sample.match("release-1.0.0/passphrase-*") and not IS_CHOSEN:
        pytest.skip("a passphrase at full cost takes minutes without the library's Argon2")
    for opener in openers(sample):
        assert rescue(*opener, sample, python=python) == data_of(sample)


@pytest.mark.parametrize(
    "name", ["release-1.0.0/x25519-16384.gcm", "release-1.1.0/xwing-100.gcm", "release-1.2.0/xwing-100.gcm"]
)
def test_a_frozen_locked_key_opens_a_sample(python, name):
    sample = PROJECT / "tests/samples" / name
    arguments = "-k", sample.with_name("locked.key"), sample
    passphrase = sample.with_name("passphrase.txt")
    assert rescue("--passphrase-file", passphrase, *arguments, python=python) == data_of(sample)
    Path("wrong").write_text("wrong\n")
    assert "does not unlock" in rescue("--passphrase-file", "wrong", *arguments, code=3, python=python)
    assert "--passphrase-file" in rescue(*arguments, code=2, python=python)


@pytest.mark.parametrize(("passes", "kib"), [(1, 8), (3, 11), (2, 64), (2, 1100)])
def test_its_own_argon2_agrees_with_the_library(passes, kib):
    salt = os.urandom(16)
    expected = Argon2id(salt=salt, length=32, iterations=passes, lanes=1, memory_cost=kib).derive(b"words")
    assert script.plain_argon2id(b"words", salt, passes, kib) == expected


def test_its_own_ml_kem_agrees_with_the_library_and_rejects_as_it_does():
    for _ in range(5):
        seed = os.urandom(64)
        key = MLKEM768PrivateKey.from_seed_bytes(seed)
        secret, ciphertext = key.public_key().encapsulate()
        assert script.plain_ml_kem_decapsulate(seed, ciphertext) == secret
        changed = flipped(ciphertext, random.randrange(1088))
        assert script.plain_ml_kem_decapsulate(seed, changed) == key.decapsulate(changed) != secret


def flipped(content, offset):
    return content[:offset] + bytes([content[offset] ^ 1]) + content[offset + 1 :]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_frozen_sample_is_refused_when_it_is_changed_or_cut(outcome, monkeypatch, sample):
    monkeypatch.setattr(script, "argon2id", functools.cache(script.argon2id))
    content, opener = sample.read_bytes(), [*map(str, next(openers(sample)))]
    whole = outcome(content, *opener)[1]
    end = len(content.rstrip(b"\n")) if b"BEGIN" in content else len(content)
    for offset in {0, 8, 10, 11, 13, end - 1, *random.Random(end).sample(range(end), 12)}:
        for damaged in flipped(content, offset), content[:offset]:
            code, released = outcome(damaged, *opener)
            assert code in (2, 3, 4) and whole.startswith(released), offset
            assert released != whole or len(whole) % 16384 == 0


def test_damage_anywhere_in_a_header_gets_the_exit_code_of_gcmcrypt(outcome):
    Path("pass").write_text("words\n")
    readers = f"-k shared.key -R alice.pub -R pat.pub --sender bob.key --passphrase-file pass {CHEAP}"
    content = run(f"encrypt -q {readers}", b"text").stdout
    offsets, start = list(range(11)), 11
    for _ in range(content[10]):
        size = 3 + int.from_bytes(content[start + 1 : start + 3], "big")
        offsets += [*range(start, start + 4), start + size - 1]
        start += size
    for offset in [*offsets, start, start + 24, start + 56]:
        damaged = flipped(content, offset)
        ours = subprocess.run(["gcmcrypt", "verify", "-k", "alice.key"], input=damaged, capture_output=True)
        assert ours.returncode in (3, 4)
        assert outcome(damaged, "-k", "alice.key") == (ours.returncode, b""), offset


def test_records_that_are_moved_dropped_or_added_to_are_refused(outcome):
    content = run("encrypt -k shared.key", DATA).stdout
    records = [content[start : start + RECORD] for start in range(START, len(content), RECORD)]
    for order, good in ((1, 0, 2), 0), ((0, 0, 1, 2), 1), ((0, 2), 1), ((0, 1), 2), ((0, 1, 2, 2), 2):
        damaged = content[:START] + b"".join(records[number] for number in order)
        assert outcome(damaged, "-k", "shared.key") == (4, DATA[: good * 16384])
    assert "incomplete" in rescue("-k", "shared.key", "-", given=content + b"\0", code=4)


def test_headers_that_no_writer_makes_are_refused(outcome):
    def cost(passes, kib):
        return passes.to_bytes(4, "big") + kib.to_bytes(4, "big") + bytes(96)

    for slots in (
        [(2, cost(1, 8))] * 2,
        [(2, cost(0, 8))],
        [(2, cost(1, 7))],
        [(4, bytes(48))] * 2,
        [(8, bytes(56)), (9, b"")],
        [(9, bytes(65535))] * 33,
    ):
        writer = Writer(1 + len(slots)).shared(SHARED_KEY)
        for slot in slots:
            writer.raw(*slot)
        assert outcome(writer.finish(b"text"), "-k", "shared.key") == (4, b"")
    Path("pass").write_text("words\n")
    for costly in cost(1, 2**20 + 1), cost(17, 2**20):
        assert outcome(Writer(1).raw(2, costly).finish(b""), "--passphrase-file", "pass") == (2, b"")
    # An ephemeral key of zeros is passed over.
    content = Writer(2).raw(3, bytes(80)).x25519(ALICE.public).finish(b"text")
    assert outcome(content, "-k", "alice.key") == (0, b"text")


SAVED_AS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "indented": lambda text: re.sub("(?m)^", "\xa0\t ", text).encode(),
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16LE": lambda text: text.encode("utf-16-le"),
    "UTF-16BE": lambda text: text.encode("utf-16-be"),
}
PASTED_AS = {
    "one line": lambda text: text.replace("\n", " ").encode(),
    "quoted": lambda text: re.sub("(?m)^", "> ", text).encode(),
    "in a mail": lambda text: f"Grüße,\nit has {script.BEGIN} in it.\nHere: {text}— me\n".encode(),
    "amid much text": lambda text: ("y\n" * 2**15 + text + "y\n" * 2**19).encode(),
}


@pytest.mark.parametrize("change", (SAVED_AS | PASTED_AS).values(), ids=SAVED_AS | PASTED_AS)
def test_armor_opens_as_people_save_it(outcome, change):
    data = DATA * 10
    assert outcome(change(run("encrypt -a -k shared.key", data).stdout.decode()), "-k", "shared.key") == (
        0,
        data,
    )


def test_armor_may_end_anywhere_in_a_read(outcome):
    armor = run("encrypt -a -k shared.key", b"text").stdout
    for shift in range(40):
        padded = armor.replace(b"\n", b" " * (2**18 - len(armor) + shift) + b"\n", 1)
        assert outcome(padded, "-k", "shared.key") == (0, b"text")


def test_broken_armor_releases_nothing(outcome):
    armor = run("encrypt -a -k shared.key", b"a text\n").stdout
    first, *body, last = armor.splitlines(keepends=True)
    spare_bits = flipped(armor, armor.index(b"=") - 1)
    for broken in (
        [first, *body],
        [*body, last],
        [armor, armor],
        [armor[:-1], armor],
        [armor, b"y\n" * 2**19, armor],
        [first, *body, armor],
        [first, body[0], b"AA==", *body[1:], last],
        [first, b"*", *body, last],
        [armor.replace(b"=", b"")],
        [spare_bits],
        [b"y\n" * 2**16, armor],
    ):
        assert outcome(b"".join(broken), "-k", "shared.key") == (4, b"")


@pytest.mark.parametrize("change", SAVED_AS.values(), ids=SAVED_AS)
def test_keys_open_as_people_save_them(outcome, change):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "ssh.key"], check=True)
    subprocess.run(["age-keygen", "-o", "age.key"], check=True, capture_output=True)
    names = "ssh.key", "age.key", "pat.key", "shared.key"
    content = run("encrypt -q" + "".join(f" -k {name}" for name in names), b"text").stdout
    for name in names:
        Path("saved").write_bytes(change(Path(name).read_text()))
        assert outcome(content, "-k", "bob.key", "-k", "saved") == (0, b"text"), name


def test_a_key_typed_from_paper_opens_and_a_mistyped_one_is_not_shown():
    content = run("encrypt -R alice.pub", b"text").stdout
    Path("typed").write_text(re.sub("(.{5})(.{5})", r"\1 \2\n", ALICE.secret_text.lower()))
    assert rescue("-k", "typed", "-", given=content) == b"text"
    Path("typed").write_text(ALICE.secret_text[:-1] + BOB.secret_text[-2:])
    assert rescue("-k", "typed", "-", given=content, code=2).endswith("'typed': a key is mistyped")


def test_a_key_in_place_of_a_name_is_not_shown():
    content = run("encrypt -R alice.pub", b"text").stdout
    line = rescue("-k", ALICE.secret_text, "-", given=content, code=2)
    assert "in place of a file's name" in line and ALICE.secret_text[-20:] not in line


def test_a_locked_ssh_key_opens_or_says_how_to_unlock_it(python):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-a", "1", "-N", "words", "-f", "ssh"], check=True)
    Path("in.gcm").write_bytes(run("encrypt -R ssh.pub", b"text").stdout)
    Path("pass").write_text("words\r\n", encoding="utf-16")
    arguments = "-k", "ssh", "--passphrase-file", "pass", "in.gcm"
    if subprocess.run([python, "-c", "import bcrypt"], capture_output=True).returncode:
        assert "ssh-keygen -p" in rescue(*arguments, code=2, python=python)
        return
    assert rescue(*arguments, python=python) == b"text"
    Path("pass").write_text("wrong")
    assert "does not unlock" in rescue(*arguments, code=3, python=python)


def test_a_key_that_is_locked_twice_opens_as_it_does_for_the_command():
    Path("pass").write_text("words\n")
    key = Path("pat.key").read_bytes()
    for _ in range(2):
        key = Writer(1).passphrase(b"words").finish(key)
    Path("twice.key").write_bytes(key)
    Path("in.gcm").write_bytes(Writer(1).xwing(PAT.public).finish(DATA))
    assert run("decrypt -k twice.key --passphrase-file pass -o - in.gcm", b"").stdout == DATA
    assert rescue("-k", "twice.key", "--passphrase-file", "pass", "in.gcm") == DATA


def test_a_passphrase_opens_however_it_is_composed(outcome):
    Path("pass").write_text("cafe\u0301\n", encoding="utf-8")
    for written in "caf\xe9", "cafe\u0301":
        content = Writer(1).passphrase(written.encode()).finish(b"text")
        assert outcome(content, "--passphrase-file", "pass") == (0, b"text")


def test_each_mistake_has_its_exit_code_and_names_its_cause():
    Path("in.gcm").write_bytes(Writer(2).plugin(PLUGIN_STANZAS, bytes(16)).xwing(PAT.public).finish(DATA))
    assert rescue("-k", "pat.key", "in.gcm") == DATA
    subprocess.run(["ssh-keygen", "-q", "-t", "ecdsa", "-N", "", "-f", "ecdsa"], check=True)
    for arguments, code, message in (
        ("-k pat.key absent", 1, "'absent': No such file"),
        ("-k absent in.gcm", 2, "'absent': No such file"),
        ("-k pat.pub in.gcm", 2, "no secret key"),
        ("-k ecdsa in.gcm", 2, "ed25519"),
        ("-k /dev/zero in.gcm", 2, "too large"),
        ("--passphrase-file /dev/null in.gcm", 2, "empty"),
        ("in.gcm", 2, "give -k"),
        ("-k quinn.key -k alice.key -k shared.key in.gcm", 3, "no given key"),
        ("-k pat.key pat.pub", 4, "not a gcmcrypt file"),
        ("-k pat.key /dev/zero", 4, "not a gcmcrypt file"),
    ):
        assert message in rescue(*arguments.split(), code=code)
    with open("/dev/full", "wb") as full:
        result = subprocess.run(
            [sys.executable, SCRIPT, "-k", "pat.key", "in.gcm"], stdout=full, stderr=subprocess.PIPE
        )
    assert result.returncode == 1 and b"No space left" in result.stderr


@pytest.mark.parametrize("form", ["| cat", "-a | tr -d '\\n'"], ids=["binary", "armor on one line"])
def test_a_large_file_takes_little_memory(form):
    pipeline = f"""head -c 100M /dev/zero | gcmcrypt encrypt -k shared.key {form} |
        command time -f %M -o peak "$0" "$1" -k shared.key - | cmp - <(head -c 100M /dev/zero)"""
    subprocess.run(["bash", "-o", "pipefail", "-c", pipeline, sys.executable, SCRIPT], check=True)
    assert int(Path("peak").read_text()) < 64 * 1024


@pytest.mark.parametrize(
    ("producer", "arguments", "code", "message"),
    [
        ("yes ''", "-k shared.key -", 4, "not a gcmcrypt file"),
        (r"printf '\x89GCM\r\n\x1a\n\x01\x04\x00'; tr '\0' '\377' </dev/zero", "-k shared.key -", 4, "2 MiB"),
        (f"echo {script.BEGIN}; yes AAAA", "-k shared.key -", 4, "not a gcmcrypt file"),
        ("cat in.gcm /dev/zero", "-k shared.key -", 4, "record 0"),
        ("yes", "-k /dev/stdin in.gcm", 2, "too large"),
        ("yes", "--passphrase-file /dev/stdin in.gcm", 2, "too large"),
        (
            "yes -- -----BEGIN OPENSSH PRIVATE KEY----- | head -c 4M",
            "-k /dev/stdin in.gcm",
            2,
            "no secret key",
        ),
    ],
)
def test_endless_input_is_refused_with_little_memory_and_time(producer, arguments, code, message):
    Path("in.gcm").write_bytes(Writer(1).shared(SHARED_KEY).finish(b""))
    pipeline = f'ulimit -d {256 << 10} -t 10; {{ {producer}; }} 2>&- | "$0" "$1" {arguments}'
    result = subprocess.run(["bash", "-c", pipeline, sys.executable, SCRIPT], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (code, "") and message in result.stderr

"""Sender slots against the Python implementation, and each way to be refused with exit 5."""

import json
import os
import struct
import time
from pathlib import Path

import pytest
from file_format import READER, RECIPIENTS, SENDER, XWING, Reader, Writer, bech32, proof
from parties import (  # noqa: F401
    ALICE,
    BOB,
    HOST,
    PAT,
    PLUGIN_RECIPIENT,
    PLUGIN_STANZAS,
    QUINN,
    SHARED_KEY,
    key_files,
    refusal,
    run,
)

CHECK = "decrypt -k alice.key --from-file host.pub"
SAMPLES = Path(__file__).parents[1] / "samples/format-v1"
HOUR = 3600


def sent(writer, sender=HOST, age=0):
    return writer.sender(writer.vouching(sender.x25519, int(time.time()) - age)).finish(b"text")


def to_alice(other_slots=0):
    return Writer(3 + other_slots).x25519(ALICE.public).recipients(ALICE.public)


def refused(content, check=CHECK):
    """It decrypts unchecked. Returns why the check refuses it, having written nothing."""
    assert run("decrypt -k alice.key", content).stdout == b"text"
    refusal(f"{check} -o out", content, 5)
    assert not Path("out").exists()
    return refusal(check, content, 5)


def accepted(content, check=CHECK):
    return run(check, content).stdout == b"text"


@pytest.mark.parametrize("sender", [HOST, QUINN])
def test_python_checks_our_proofs(sender):
    before = int(time.time())
    options = f"-R pat.pub -k shared.key -R alice.pub -R bob.pub --sender {sender.name}.key"
    file = Reader(run(f"encrypt {options}", b"text").stdout)
    file_key = file.shared(SHARED_KEY)
    for place, reader in enumerate([ALICE, BOB, PAT]):
        key, sent_at = file.sender(file_key, reader.x25519, place)
        assert bech32("gcm", key) == sender.gcm1
        assert before <= sent_at <= time.time()
    assert file.data(file_key) == b"text"


@pytest.mark.parametrize("sender", [HOST, QUINN])
def test_we_check_pythons_proofs(sender):
    writer = Writer(7).xwing(PAT.public).shared(SHARED_KEY).filler(9).x25519(ALICE.public)
    content = sent(writer.reader(1, PAT.public).recipients(ALICE.public), sender)
    # The shared key's slot comes before Alice's, and has no proof.
    for keys in "-k pat.key", "-k shared.key -k alice.key":
        for name in sender.text, sender.gcm1:
            assert accepted(content, f"decrypt {keys} --from {name} --trust-readers")


def test_the_frozen_sample_has_its_sender():
    sender = run(f"pubkey {SAMPLES}/sender.key").stdout.decode().strip()
    for key in "xwing", "x25519":
        facts = json.loads(run(f"inspect --json -k {SAMPLES}/{key}.key {SAMPLES}/sender-100.gcm").stdout)
        assert (facts["sender"], facts["sent"]) == (sender, "2023-11-14T22:13:20Z")
        run(f"verify -k {SAMPLES}/{key}.key --from {sender} --trust-readers {SAMPLES}/sender-100.gcm")


def test_no_sender():
    assert "no sender" in refused(Writer(2).x25519(ALICE.public).recipients(ALICE.public).finish(b"text"))


def test_an_unlisted_sender():
    content = sent(to_alice(), BOB)
    assert BOB.text in refused(content)
    assert accepted(content, f"{CHECK} --from {BOB.text}")


def test_a_reader_that_gets_no_proof(monkeypatch):
    monkeypatch.setenv("WORDS", "words")
    content = sent(to_alice(2).shared(SHARED_KEY).passphrase("words"))
    for keys in "-k shared.key", "--passphrase-env WORDS":
        assert "no proof" in refused(content, f"decrypt {keys} --from-file host.pub --trust-readers")
    assert json.loads(run("inspect --json -k shared.key", content).stdout)["sender"] is None


def test_a_slot_that_does_not_open():
    content = to_alice().raw(SENDER, os.urandom(72)).finish(b"text")
    assert "sender slot does not open" in refused(content)
    refusal("inspect -k alice.key", content, 5)


@pytest.mark.parametrize("byte", [0, 31, 32, 39, 40, 55])  # in the key, the time and the proof
def test_a_wrong_proof(byte):
    writer = to_alice()
    vouching = bytearray(writer.vouching(HOST.x25519, int(time.time())))
    vouching[byte] ^= 1
    content = writer.sender(bytes(vouching)).finish(b"text")
    assert "proof of its sender is wrong" in refused(content)
    refusal("inspect -k alice.key", content, 5)


def test_a_wrong_proof_after_another_reader_took_himself_out():
    real = Writer(4).x25519(ALICE.public).x25519(BOB.public).recipients(ALICE.public, BOB.public)
    vouching = real.vouching(HOST.x25519, int(time.time()))
    forged = Writer(3)
    forged.file_key = real.file_key
    forged.x25519(ALICE.public).recipients(ALICE.public).sender(vouching[:-16])
    assert "proof of its sender is wrong" in refused(forged.finish(b"text"))


def test_a_wrong_proof_that_is_another_readers():
    writer = Writer(3).x25519(BOB.public).x25519(ALICE.public)
    vouching = writer.vouching(HOST.x25519, int(time.time()))
    content = writer.sender(vouching[:40] + vouching[56:] + vouching[40:56]).finish(b"text")
    assert "proof of its sender is wrong" in refused(content, f"{CHECK} --trust-readers")


def test_a_sender_of_low_order():
    writer, now, zero = to_alice(), int(time.time()), bytes(32)
    writer.sender(
        zero + struct.pack(">Q", now) + proof(zero, writer.file_key, zero, ALICE.public, now, writer.header)
    )
    check = f"decrypt -k alice.key --from {bech32('gcm', zero)}"
    assert "proof of its sender is wrong" in refused(writer.finish(b"text"), check)


def test_too_old():
    content = sent(to_alice(), age=27 * HOUR)
    assert "too old" in refused(content, f"{CHECK} --max-age 26h")
    assert accepted(content, f"{CHECK} --max-age 28h")
    assert accepted(content)


def test_over_a_day_ahead():
    assert "ahead" in refused(sent(to_alice(), age=-25 * HOUR))
    assert accepted(sent(to_alice(), age=-23 * HOUR), f"{CHECK} --max-age 1h")
    writer = to_alice()
    assert "ahead" in refused(writer.sender(writer.vouching(HOST.x25519, 2**64 - 1)).finish(b"text"))


OTHER_READERS = {
    "x25519": (1, lambda w: w.x25519(BOB.public).recipients(ALICE.public, BOB.public), BOB.text),
    "xwing": (2, lambda w: w.xwing(PAT.public).recipients(ALICE.public).reader(1, PAT.public), PAT.text),
    "plugin": (
        2,
        lambda w: (
            w.plugin(PLUGIN_STANZAS, bytes(16)).recipients(ALICE.public).reader(2, PLUGIN_RECIPIENT.encode())
        ),
        PLUGIN_RECIPIENT,
    ),
    "shared": (1, lambda w: w.shared(SHARED_KEY).recipients(ALICE.public), None),
    "passphrase": (1, lambda w: w.passphrase("words").recipients(ALICE.public), None),
    "unknown": (1, lambda w: w.raw(77, b"?").recipients(ALICE.public), None),
}


@pytest.mark.parametrize("kind", OTHER_READERS)
def test_an_untrusted_reader(kind):
    slots, add, name = OTHER_READERS[kind]
    content = sent(add(Writer(3 + slots).x25519(ALICE.public)))
    assert "untrusted reader" in refused(content, f"{CHECK} -k shared.key")
    assert accepted(content, f"{CHECK} --trust-readers")
    if name:
        assert accepted(content, f"{CHECK} -r {name}")


def test_a_hidden_reader():
    content = sent(Writer(3).x25519(ALICE.public).x25519(BOB.public))
    assert "hidden recipient" in refused(content, f"{CHECK} -R bob.pub")
    assert accepted(content, f"{CHECK} --trust-readers")


def test_a_bare_plugin_name_is_nobody_in_particular():
    content = sent(to_alice(2).plugin(PLUGIN_STANZAS, bytes(16)).reader(2, b"age1token"))
    Path("token.key").write_text(bech32("AGE-PLUGIN-TOKEN-", b"mine"))
    assert "age1token" in refused(content, f"{CHECK} -k token.key")


def test_a_list_that_does_not_open():
    content = sent(Writer(3).x25519(ALICE.public).raw(RECIPIENTS, bytes(48)))
    assert "list of recipients" in refused(content)


def test_own_keys_senders_and_filler_need_no_trust():
    writer = Writer(7).x25519(ALICE.public).x25519(HOST.public).xwing(PAT.public)
    writer.recipients(ALICE.public, HOST.public).reader(1, PAT.public).filler(100)
    assert accepted(sent(writer), f"{CHECK} -k pat.key")


@pytest.mark.parametrize(
    ("slots", "message"),
    [
        ([(SENDER, bytes(56))], "wrong length"),
        ([(SENDER, bytes(88))], "wrong length"),
        ([(SENDER, bytes(72)), (99, b"")], "not the last"),
        ([(SENDER, bytes(72))] * 2, "not the last"),
        ([(XWING, bytes(1199))], "wrong length"),
        ([(6, bytes(80))], "wrong length"),
        ([(READER, bytes(17))], "wrong length"),
    ],
)
def test_a_malformed_slot_is_exit_4(slots, message):
    writer = Writer(len(slots) + 1).x25519(ALICE.public)
    for slot in slots:
        writer.raw(*slot)
    assert message in refusal("decrypt -k alice.key", writer.finish(b"text"), 4)

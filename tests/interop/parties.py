"""Throwaway keys of each kind, and running gcmcrypt in a folder that has their files."""

import hashlib
import os
import subprocess
from pathlib import Path

import pytest
from file_format import bech32, public_of, xwing_expand, xwing_public_of

SHARED_KEY = bytes(range(32))
PLUGIN_RECIPIENT = bech32("age1token", b"a token")
PLUGIN_STANZAS = b"-> token\nAAAA\n"


class Party:
    """NAME.key and NAME.pub hold its keys. `x25519` is the secret within, and `gcm1` its public half."""

    def __init__(self, name, post_quantum=False):
        self.name, self.seed = name, hashlib.sha256(name.encode()).digest()
        self.x25519 = xwing_expand(self.seed)[1] if post_quantum else self.seed
        self.public = xwing_public_of(self.seed) if post_quantum else public_of(self.seed)
        self.text = bech32("gcm1pq" if post_quantum else "gcm", self.public)
        self.secret_text = bech32("GCM-SECRET-KEY-PQ-" if post_quantum else "GCM-SECRET-KEY-", self.seed)
        self.gcm1 = bech32("gcm", public_of(self.x25519))


ALICE, BOB, HOST = Party("alice"), Party("bob"), Party("host")
PAT, QUINN = Party("pat", post_quantum=True), Party("quinn", post_quantum=True)


@pytest.fixture(autouse=True)
def key_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.umask(0o077)
    Path("shared.key").write_text(bech32("GCM-SHARED-KEY-", SHARED_KEY))
    for party in ALICE, BOB, HOST, PAT, QUINN:
        Path(f"{party.name}.key").write_text(party.secret_text + "\n")
        Path(f"{party.name}.pub").write_text(party.text + "\n")


def run(arguments, given=b"", code=0):
    result = subprocess.run(["gcmcrypt", *arguments.split()], input=given, capture_output=True, timeout=60)
    assert result.returncode == code, result.stderr
    assert code == 0 or result.stdout == b""
    return result


def refusal(arguments, given=b"", code=2):
    return run(arguments, given, code).stderr.decode()

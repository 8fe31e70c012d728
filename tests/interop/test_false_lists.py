"""A file's list of readers is its writer's claim: rekey and edit must not be led by a false one."""

import os
import subprocess
from pathlib import Path

import pytest
from file_format import Writer, bech32, public_of

MINE, STRANGERS = bytes(range(32)), bytes(range(100, 132))


@pytest.mark.parametrize("command", ["edit", "edit -R my.pub", "rekey --add-file my.pub"])
def test_a_key_that_is_listed_in_place_of_ours_does_not_become_a_reader(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VISUAL", "echo more >>")
    os.umask(0o077)
    Path("my.key").write_text(bech32("GCM-SECRET-KEY-", MINE))
    Path("my.pub").write_text(bech32("gcm", public_of(MINE)))
    writer = Writer(2)
    writer.x25519(public_of(MINE))
    writer.recipients(public_of(STRANGERS))
    content = writer.finish(b"text")
    Path("data.gcm").write_bytes(content)

    result = subprocess.run(
        ["gcmcrypt", *command.split(), "-k", "my.key", "data.gcm"], capture_output=True, timeout=60
    )
    assert result.returncode == 2
    assert b"its list of recipients is false" in result.stderr
    assert Path("data.gcm").read_bytes() == content

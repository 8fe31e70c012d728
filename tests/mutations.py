#!/usr/bin/env python3
"""Breaks, one at a time, each line that security rests on, and checks that a test then fails.

Usage: mutations.py [NAME...]
Run tests/run first. It edits the sources in place, and puts each back. A mutant that does not compile,
or whose line has moved, counts as a failure of this script.
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build/release"
PYTEST = "pytest -x -q -p no:cacheprovider tests/interop/"


TUNNEL_PEER = f"{PYTEST}test_tunnel.py -k daemon_as"


class Mutation(NamedTuple):
    name: str
    path: str
    old: str
    new: str
    test: str


def bats(file: str, title: str) -> str:
    return f"bats tests/{file}.bats -f '{title}'"


def interop(title: str) -> str:
    return f"{PYTEST}test_file_format.py -k {title}"


MUTATIONS = [
    Mutation(
        "half-the-tag",
        "lib/cipher/gcm_steps.h",
        "(x[0] ^ y[0]) | (x[1] ^ y[1])",
        "x[0] ^ y[0]",
        "unit_cipher",
    ),
    Mutation("unwiped-forgery", "lib/cipher/gcm_steps.h", "wipe(plaintext);", "", "unit_cipher"),
    Mutation(
        "iv-counter",
        "lib/cipher/gcm_steps.h",
        "static_cast<uint32_t>(number)",
        "static_cast<uint8_t>(number)",
        interop("python_reads_ours"),
    ),
    Mutation(
        "iv-counter-high",
        "lib/cipher/gcm_steps.h",
        "htobe64(number >> 32)",
        "htobe64(number >> 63)",
        "unit_cipher",
    ),
    Mutation("stale-table", "lib/cipher/counter_table.h", "number >> 8}", "number >> 9}", "unit_cipher"),
    Mutation(
        "record-tag",
        "lib/format/gcm/payload.cpp",
        "!cipher_.open(number, record, chunk)",
        "(!cipher_.open(number, record, chunk) && record.size() < kRecordSize)",
        bats("tampering", "swapped"),
    ),
    Mutation(
        "missing-last-record",
        "lib/io/pipeline.cpp",
        "sink.write(worker.convert_last(number, held));",
        "if (held != 0 || conversion.in_size < conversion.out_size)"
        "  sink.write(worker.convert_last(number, held));",
        bats("tampering", "a cut is noticed"),
    ),
    Mutation(
        "range-trusts-size",
        "lib/format/gcm/range.cpp",
        "range.from_end || end == data_size",
        "end == data_size",
        bats("backups", "does not trust"),
    ),
    Mutation(
        "commitment",
        "lib/format/gcm/reader.cpp",
        "if (!equal_in_constant_time(",
        "if (false && !equal_in_constant_time(",
        bats("tampering", "each field"),
    ),
    Mutation(
        "batch-numbers",
        "lib/io/pipeline.cpp",
        "convert_units(*batch * kBatchUnits,",
        "convert_units(0,",
        interop("python_reads_ours"),
    ),
    Mutation("file-key", "lib/format/gcm/whole_file.cpp", "fill_random(file_key);", "", interop("used_twice")),
    Mutation("payload-salt", "lib/format/gcm/whole_file.cpp", "fill_random(salt);", "", interop("used_twice")),
    Mutation("slot-salt", "lib/format/gcm/slots.cpp", "fill_random(salt);", "", interop("used_twice")),
    Mutation("argon2-salt", "lib/format/gcm/slots.cpp", "fill_random(parameters.salt);", "", interop("used_twice")),
    Mutation("cbc-salt", "lib/format/openssl/key.cpp", "fill_random(salt);", "", bats("cbc", "salt")),
    Mutation(
        "slot-ephemeral",
        "lib/format/gcm/slots.cpp",
        "const auto ephemeral =",
        "static const auto ephemeral =",
        interop("used_twice"),
    ),
    Mutation(
        "exec-status",
        "cmd/process/command_source.cpp",
        "end.si_code == CLD_EXITED && end.si_status == 0",
        "end.si_code == CLD_EXITED",
        bats("backups", "died"),
    ),
    Mutation(
        "rekey-drop",
        "cmd/commands/rekey.cpp",
        "if (losers.empty()) return;",
        "if (!losers.empty() || listed.size() < 2000) return;",
        bats("rekey", "oversight"),
    ),
    Mutation(
        "tunnel-tag",
        "lib/tunnel/record_keys.cpp",
        "return verified;",
        "return verified || number_ > 1;",
        bats("tunnel_faults", "damaged or cut"),
    ),
    Mutation(
        "tunnel-counter", "lib/tunnel/record_keys.cpp", "message);\n  ++number_;", "message);", TUNNEL_PEER
    ),
    Mutation("tunnel-rekey", "lib/tunnel/record_keys.cpp", "key_ = next_key(key_);", "", TUNNEL_PEER),
    Mutation(
        "tunnel-ephemeral",
        "lib/tunnel/opening.cpp",
        "write_second(keys::SecretKey::generate(),",
        "write_second(keys::SecretKey(Key()),",
        bats("tunnel_faults", "replay"),
    ),
    Mutation(
        "client-ephemeral",
        "lib/tunnel/opening.cpp",
        "write_first(keys::SecretKey::generate(),",
        "write_first(keys::SecretKey(Key()),",
        "unit_tunnel",
    ),
    Mutation(
        "service-name",
        "lib/tunnel/opening.cpp",
        "append(bytes, as_bytes(credentials_->service));",
        "",
        "unit_tunnel",
    ),
    Mutation(
        "clean-cut",
        "lib/tunnel/session_closing.cpp",
        "if (is_delivered() && application_.stream != nullptr) {",
        "if ((is_delivered() || has_failed()) && application_.stream != nullptr) {",
        bats("tunnel_faults", "damaged or cut"),
    ),
    Mutation(
        "damaged-length",
        "lib/tunnel/session.cpp",
        "kSignOfLife = 512",
        "kSignOfLife = 1",
        "unit_tunnel --gtest_filter='*DamagedLength'",
    ),
    Mutation(
        "peer-list",
        "daemon/serve/connection.cpp",
        "if (!tunnel_->has_peer(",
        "if (false && !tunnel_->has_peer(",
        bats("tunnel_faults", "unlisted client never"),
    ),
    Mutation(
        "revoked-peer",
        "daemon/serve/connection.cpp",
        "if (!successor->has_peer(",
        "if (false && !successor->has_peer(",
        bats("daemon", "revoking a peer"),
    ),
]


def succeeds(command: str) -> bool:
    return subprocess.run(command, shell=True, cwd=ROOT, capture_output=True, check=False).returncode == 0


def verdict(mutation: Mutation) -> str:
    path = ROOT / mutation.path
    source = path.read_text()
    first_word = mutation.test.split()[0]
    build = f"ninja -C {BUILD} {first_word if first_word.startswith('unit_') else 'gcmcrypt gcmcryptd'}"
    if source.count(mutation.old) != 1:
        return "its line has moved"
    if not succeeds(f"{build} && {mutation.test}"):
        return "its test fails without it"
    try:
        path.write_text(source.replace(mutation.old, mutation.new))
        if not succeeds(build):
            return "does not compile"
        return "SURVIVED" if succeeds(mutation.test) else "caught"
    finally:
        path.write_text(source)


def main(names: list[str]) -> int:
    os.environ["GCMCRYPT_BUILD"] = str(BUILD)
    os.environ["PATH"] = f"{BUILD}/bin:{ROOT}/build/venv/bin:{os.environ['PATH']}"
    verdicts = []
    for mutation in MUTATIONS:
        if not names or mutation.name in names:
            verdicts.append(verdict(mutation))
            print(f"{mutation.name}: {verdicts[-1]}", flush=True)
    succeeds(f"ninja -C {BUILD} gcmcrypt gcmcryptd")
    return 0 if set(verdicts) == {"caught"} else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

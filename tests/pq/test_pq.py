"""SHA-3, ML-KEM-768 and X-Wing against the published vectors, hashlib and `cryptography`."""

import hashlib
import json
import os
import random
import subprocess
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.mlkem import MLKEM768PrivateKey, MLKEM768PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

Q = 3329
VECTORS = Path(os.environ.get("GCMCRYPT_VECTORS", Path(__file__).parents[3] / "shared/vectors")) / "pq"


@pytest.fixture(scope="module")
def ours():
    program = Path(os.environ["GCMCRYPT_BUILD"]) / "bin/pq_driver"
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as driver:

        def call(operation, a, b=b""):
            print(operation, "x" + a.hex(), "x" + b.hex(), file=driver.stdin, flush=True)
            line = driver.stdout.readline()
            assert line.endswith("\n"), "the driver has stopped"
            return bytes.fromhex(line) or None

        yield call
    assert driver.returncode == 0


def published(name):
    if not (VECTORS / name).exists():
        pytest.skip(f"{VECTORS / name} is missing")
    return json.loads((VECTORS / name).read_text())


def fields(case, *names):
    return (bytes.fromhex(case[name]) for name in names)


def nist_cases(name, function=None):
    groups = [group for group in published(name)["testGroups"] if group.get("function") == function]
    return [group | case for group in groups for case in group["tests"]]


def flipped(data, bit):
    return (int.from_bytes(data, "little") ^ 1 << bit).to_bytes(len(data), "little")


def with_coefficient(key, index, value):
    number = int.from_bytes(key, "little") & ~(0xFFF << 12 * index) | value << 12 * index
    return number.to_bytes(len(key), "little")


@pytest.mark.parametrize("name", ["sha3_256", "sha3_512", "shake_128", "shake_256"])
def test_sha3_at_every_length_around_three_blocks(ours, name):
    rng = random.Random(name)
    for size in range(520):
        message, split = rng.randbytes(size), rng.randint(0, size)
        theirs = hashlib.new(name, message)
        assert ours(name, message[:split], message[split:]) == theirs.digest(*[500] * ("shake" in name))


def test_nist_key_generation(ours):
    cases = nist_cases("ml-kem-768-keyGen.json")
    assert len(cases) == 25
    for case in cases:
        d, z, ek, dk = fields(case, "d", "z", "ek", "dk")
        assert ours("public", d + z) == ek
        # The secret half is never encoded, so it is compared by what it accepts and how it rejects.
        valid = ours("encapsulate", ek)[32:]
        for ciphertext in valid, flipped(valid, 0):
            assert ours("decapsulate", d + z, ciphertext) == ours("decapsulate", dk, ciphertext)


def test_nist_encapsulation(ours):
    cases = nist_cases("ml-kem-768-encapDecap.json", "encapsulation")
    assert len(cases) == 25
    for case in cases:
        ek, dk, m, k, c = fields(case, "ek", "dk", "m", "k", "c")
        assert ours("encapsulate", ek, m) == k + c
        assert ours("decapsulate", dk, c) == k


def test_nist_decapsulation(ours):
    cases = nist_cases("ml-kem-768-encapDecap.json", "decapsulation")
    assert len(cases) == 10
    for case in cases:
        dk, k, c = fields(case, "dk", "k", "c")
        assert ours("decapsulate", dk, c) == k
        assert ours("decapsulate", flipped(dk, 8 * 2340), c) is None  # the hash of ek


def test_xwing_vectors(ours):
    cases = published("xwing.json")
    assert len(cases) == 3
    for case in cases:
        seed, eseed, pk, ss, ct = fields(case, "seed", "eseed", "pk", "ss", "ct")
        assert ours("xwing_public", seed) == pk
        assert ours("xwing_encapsulate", pk, eseed) == ss + ct
        assert ours("xwing_decapsulate", seed, ct) == ss


def test_seeded_keys_and_ciphertexts_both_ways(ours):
    rng = random.Random(1)
    for _ in range(500):
        seed = rng.randbytes(64)
        key = MLKEM768PrivateKey.from_seed_bytes(seed)
        ek = key.public_key().public_bytes_raw()
        assert ours("public", seed) == ek
        result = ours("encapsulate", ek, rng.randbytes(32))
        assert key.decapsulate(result[32:]) == result[:32]
        secret, ciphertext = key.public_key().encapsulate()
        assert ours("decapsulate", seed, ciphertext) == secret


def test_damage_to_any_byte_of_a_ciphertext_is_rejected_alike(ours):
    rng = random.Random(2)
    seed = rng.randbytes(64)
    key = MLKEM768PrivateKey.from_seed_bytes(seed)
    result = ours("encapsulate", key.public_key().public_bytes_raw(), rng.randbytes(32))
    damaged = [flipped(result[32:], 8 * at + rng.randrange(8)) for at in range(1088)]
    for ciphertext in [*damaged, bytes(1088), b"\xff" * 1088, *(rng.randbytes(1088) for _ in range(50))]:
        secret = ours("decapsulate", seed, ciphertext)
        assert secret == key.decapsulate(ciphertext)
        assert secret != result[:32]


def test_a_key_with_any_coefficient_out_of_range_is_refused(ours):
    rng = random.Random(3)
    ek = ours("public", rng.randbytes(64))
    for index in range(768):
        assert ours("encapsulate", with_coefficient(ek, index, Q - 1)) is not None
        for value in Q, rng.randrange(Q, 4096), 4095:
            invalid = with_coefficient(ek, index, value)
            assert ours("encapsulate", invalid) is None
            with pytest.raises(ValueError):
                MLKEM768PublicKey.from_public_bytes(invalid)


def test_each_encapsulation_is_new(ours):
    pk = ours("xwing_public", bytes(32))
    assert ours("encapsulate", pk[:-32]) != ours("encapsulate", pk[:-32])
    first, second = ours("xwing_encapsulate", pk), ours("xwing_encapsulate", pk)
    assert first[32:-32] != second[32:-32]
    assert first[-32:] != second[-32:]


def xwing_decapsulate(seed, ciphertext):
    expanded = hashlib.shake_256(seed).digest(96)
    x = X25519PrivateKey.from_private_bytes(expanded[64:])
    ml_kem_secret = MLKEM768PrivateKey.from_seed_bytes(expanded[:64]).decapsulate(ciphertext[:-32])
    x25519_secret = x.exchange(X25519PublicKey.from_public_bytes(ciphertext[-32:]))
    parts = ml_kem_secret, x25519_secret, ciphertext[-32:], x.public_key().public_bytes_raw(), b"\\.//^\\"
    return hashlib.sha3_256(b"".join(parts)).digest()


def test_seeded_xwing_with_damage_to_either_half(ours):
    rng = random.Random(4)
    for _ in range(50):
        seed = rng.randbytes(32)
        result = ours("xwing_encapsulate", ours("xwing_public", seed), rng.randbytes(64))
        assert xwing_decapsulate(seed, result[32:]) == result[:32]
        for bit in rng.randrange(8 * 1088), rng.randrange(8 * 1088, 8 * 1120):
            damaged = flipped(result[32:], bit)
            assert ours("xwing_decapsulate", seed, damaged) == xwing_decapsulate(seed, damaged) != result[:32]


def test_xwing_refuses_an_invalid_half(ours):
    seed = bytes(32)
    pk = ours("xwing_public", seed)
    assert ours("xwing_encapsulate", with_coefficient(pk, 5, Q)) is None
    for low_order in bytes(32), b"\1" + bytes(31):
        assert ours("xwing_encapsulate", pk[:-32] + low_order) is None
        assert ours("xwing_decapsulate", seed, bytes(1088) + low_order) is None

#!/usr/bin/env python3
"""Decrypts a gcmcrypt file without gcmcrypt: gcmcrypt-rescue.py -k KEY FILE > DATA

It follows docs/file-format.md, and needs Python 3.8 and `cryptography` 3.1. It opens every file but one that
only a plugin opens, and does not check senders. It writes only verified data, but all of it only on exit 0.
Exit codes: 1 the system failed, 2 usage or an unusable key, 3 no key opens it, 4 it is damaged.
"""

from __future__ import annotations

import argparse
import base64
import codecs
import contextlib
import getpass
import hashlib
import hmac
import io
import itertools
import operator
import os
import re
import struct
import sys
import unicodedata
import warnings
from collections.abc import Iterator
from typing import BinaryIO

from cryptography.exceptions import InvalidTag, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF, HKDFExpand

SYSTEM, USAGE, WRONG_KEY, DAMAGED = 1, 2, 3, 4
MAGIC = b"\x89GCM\r\n\x1a\n"
SHARED, PASSPHRASE, X25519, RECIPIENTS, XWING, PLUGIN, READER, SENDER = range(1, 9)
NAMES = {SHARED: b"shared", PASSPHRASE: b"passphrase", X25519: b"x25519", XWING: b"xwing"}
BODY_SIZES = {
    SHARED: range(80, 81),
    PASSPHRASE: range(104, 105),
    X25519: range(80, 81),
    RECIPIENTS: range(16, 2**16, 32),
    XWING: range(1200, 1201),
    PLUGIN: range(81, 2**16),
    READER: range(17, 2**16),
    SENDER: range(56, 2**16, 16),
}
XWING_LABEL = bytes.fromhex("5c2e2f2f5e5c")
RECORD_SIZE = 16384 + 16
BEGIN, END = "-----BEGIN GCMCRYPT FILE-----", "-----END GCMCRYPT FILE-----"
BEGIN_LINE = re.compile(rf"(?<![^\r\n])(?:[^\S\r\n]|>)*{BEGIN}|{BEGIN}(?=[^\S\r\n]*[\r\n])")
RAW = serialization.Encoding.Raw


class Failure(Exception):
    """Its arguments are the exit code and the message."""


def require(condition: object, message: str, code: int = DAMAGED) -> None:
    if not condition:
        raise Failure(code, message)


def encoding_of(start: bytes) -> str:
    if start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return "utf-16"
    return {0: "utf-16-be", 1: "utf-16-le"}.get(start[:2].find(0), "utf-8-sig")


# The file


def from_base64(text: str) -> bytes:
    with contextlib.suppress(ValueError):
        data = base64.b64decode(text)
        if base64.b64encode(data).decode() == text:
            return data
    raise Failure(DAMAGED, "the armor's base64 is damaged")


def without_armor(texts: Iterator[str]) -> Iterator[bytes]:
    start = next(texts, "")
    begin = BEGIN_LINE.search(start[: 2**16 + len(BEGIN) + 2])
    if not begin:
        raise Failure(DAMAGED, "it is not a gcmcrypt file, or its start is damaged")
    pending = tail = ""
    for text in itertools.chain([start[begin.end() :]], texts):
        body, dash, after = text.partition("-")
        pending += "".join(body.replace(">", "").split())
        if dash:
            tail = dash + after + next(texts, "")
            break
        whole = max(0, len(pending) - 1) // 4 * 4  # the last group may have padding
        require("=" not in pending[:whole], "the armor's base64 is damaged")
        yield from_base64(pending[:whole])
        pending = pending[whole:]
    require(tail.startswith(END), "the armor has no END line after its base64")
    for text in itertools.chain([""], texts):
        require(not BEGIN_LINE.search(tail + text), "the armor has a second BEGIN line")
        tail = "." + (tail + text)[-100:]
    yield from_base64(pending)


class EncryptedFile:
    """Reads the header at once, and the records when it is given the file key."""

    def __init__(self, source: BinaryIO) -> None:
        start = source.read(2**18)
        self.pieces: Iterator[bytes] = itertools.chain([start], iter(lambda: source.read(2**18), b""))
        if not start.startswith(MAGIC):
            self.pieces = without_armor(codecs.iterdecode(self.pieces, encoding_of(start), "replace"))
        self.buffer, self.header = bytearray(), bytearray()
        self.slots: list[tuple[int, bytes]] = []

        magic, version, count = struct.unpack(">8sBH", self.read_header(11))
        require(magic == MAGIC and version == 1, "it is not a gcmcrypt file of version 1")
        require(1 <= count <= 1024, f"the header claims {count} slots")
        for _ in range(count):
            kind, size = struct.unpack(">BH", self.read_header(3))
            require(size in BODY_SIZES.get(kind, [size]), f"a slot of type {kind} has the wrong length")
            self.slots.append((kind, self.read_header(size)))
        kinds = [kind for kind, _ in self.slots]
        require(kinds.count(PASSPHRASE) < 2 and kinds.count(RECIPIENTS) < 2, "a slot is repeated")
        require(SENDER not in kinds[:-1], "the sender's slot is not the last")
        self.stretched = dict(self.slots).get(PASSPHRASE)
        if self.stretched:
            self.passes, self.kib = struct.unpack(">II", self.stretched[:8])
            require(self.passes >= 1 and self.kib >= 8, "the passphrase's cost is impossibly low")
        self.salt_and_commitment = self.read(56)
        require(len(self.salt_and_commitment) == 56, "it is truncated")

    def read(self, size: int) -> bytes:
        while len(self.buffer) < size and (piece := next(self.pieces, None)) is not None:
            self.buffer += piece
        data = bytes(self.buffer[:size])
        del self.buffer[:size]
        return data

    def read_header(self, size: int) -> bytes:
        data = self.read(size)
        self.header += data
        require(len(data) == size, "it is truncated")
        require(len(self.header) <= 2**21, "the header is over 2 MiB")
        return data

    def open_slot(self, kind: int, body: bytes, secret: bytes) -> bytes | None:
        salt = body[-80:-48]
        # X25519 raises ValueError where its result is all zeros.
        with contextlib.suppress(InvalidTag, ValueError):
            if kind == X25519:
                secret, public = exchange(secret, salt)
                salt += public
            elif kind == XWING:
                seeds, ephemeral = hashlib.shake_256(secret).digest(96), body[1088:1120]
                agreed, public = exchange(seeds[64:], ephemeral)
                parts = ml_kem_decapsulate(seeds[:64], body[:1088]), agreed, ephemeral, public, XWING_LABEL
                secret = hashlib.sha3_256(b"".join(parts)).digest()
            key = HKDF(hashes.SHA256(), 32, salt, b"gcmcrypt/v1/" + NAMES[kind]).derive(secret)
            return AESGCM(key).decrypt(bytes(12), body[-48:], bytes(self.header[:11]))
        return None

    def open_with_keys(self, keys: list[tuple[int, bytes]]) -> bytes | None:
        tries = (self.open_slot(*slot, key) for slot in self.slots for kind, key in keys if kind == slot[0])
        return next(filter(None, tries), None)

    def open_with_passphrase(self, options: argparse.Namespace, name: str) -> bytes | None:
        if not self.stretched:
            return None
        is_affordable = options.allow_costly_kdf or (self.kib <= 2**20 and self.passes * self.kib <= 2**24)
        require(is_affordable, "its passphrase costs over the limit; give --allow-costly-kdf", USAGE)
        given = options.passphrase or ask_passphrase(name)
        normal = unicodedata.normalize("NFC", given)
        open_syllables = "".join(map(chr, range(0xAC00, 0xD7A4, 28)))
        shortened = unicodedata.normalize("NFC", re.sub(f"(?<=[{open_syllables}])\u11a7+", "", normal))
        for form in dict.fromkeys([normal, shortened, given]):
            secret = argon2id(form.encode(), self.stretched[8:24], self.passes, self.kib)
            if file_key := self.open_slot(PASSPHRASE, self.stretched, secret):
                return file_key
        return None

    def chunks(self, file_key: bytes) -> Iterator[bytes]:
        salt, commitment = self.salt_and_commitment[:24], self.salt_and_commitment[24:]
        info = (
            b"c2sp.org/chunked-encryption@v1+AEAD_AES_256_GCM\0" + salt + hashlib.sha512(self.header).digest()
        )
        derived = HKDFExpand(hashes.SHA512(), 76, info).derive(file_key)
        require(hmac.compare_digest(derived[44:], commitment), "the header does not verify")
        cipher, base_iv = AESGCM(derived[:32]), int.from_bytes(derived[32:44], "big")
        for number in itertools.count():
            record = self.read(RECORD_SIZE)
            try:
                yield cipher.decrypt((base_iv ^ number).to_bytes(12, "big"), record, None)
            except InvalidTag:
                raise Failure(
                    DAMAGED, f"record {number} is damaged or truncated; the output is incomplete"
                ) from None
            if len(record) < RECORD_SIZE:
                return


# Keys


def exchange(secret: bytes, theirs: bytes) -> tuple[bytes, bytes]:
    """Returns X25519's result, and the secret's own public key."""
    key = X25519PrivateKey.from_private_bytes(secret)
    public = key.public_key().public_bytes(RAW, serialization.PublicFormat.Raw)
    return key.exchange(X25519PublicKey.from_public_bytes(theirs)), public


def ask_passphrase(name: str) -> str:
    warnings.simplefilter("error", getpass.GetPassWarning)
    try:
        return getpass.getpass(f"Passphrase for {name}: ")
    except (getpass.GetPassWarning, EOFError):
        raise Failure(USAGE, "no passphrase could be asked for; give --passphrase-file") from None


def from_bech32(prefix: str, text: str) -> bytes:
    symbols = ["qpzry9x8gf2tvdw0s3jn54khce6mua7l".find(character) for character in text]
    check = 1
    for value in [*(ord(c) >> 5 for c in prefix), 0, *(ord(c) & 31 for c in prefix), *symbols]:
        top, check = check >> 25, (check & 0x1FFFFFF) << 5 ^ value
        for bit, term in enumerate([0x3B6A57B2, 0x26508E6D, 0x1EA119FA, 0x3D4233DD, 0x2A1462B3]):
            check ^= term * (top >> bit & 1)
    require(len(symbols) == 58 and min(symbols) >= 0 and check == 1, "a key is mistyped", USAGE)
    return (int("".join(f"{symbol:05b}" for symbol in symbols[:52]), 2) >> 4).to_bytes(32, "big")


def from_openssh(block: bytes, options: argparse.Namespace, name: str) -> bytes:
    password = None
    try:
        try:
            key = serialization.load_ssh_private_key(block, None)
        except (TypeError, ValueError) as error:
            require("password" in str(error), "the SSH key is damaged", USAGE)
            password = (options.passphrase or ask_passphrase(name)).encode()
            key = serialization.load_ssh_private_key(block, password)
    except UnsupportedAlgorithm as error:
        raise Failure(USAGE, f"{error}; `ssh-keygen -p -N '' -f COPY` unlocks a copy of an SSH key") from None
    except (InvalidTag, ValueError):
        raise Failure(WRONG_KEY, "the passphrase does not unlock it") from None
    if not isinstance(key, Ed25519PrivateKey):
        raise Failure(USAGE, "only an SSH key of type ed25519 opens files")
    seed = key.private_bytes(RAW, serialization.PrivateFormat.Raw, serialization.NoEncryption())
    return hashlib.sha512(seed).digest()[:32]


def keys_in(content: bytes, options: argparse.Namespace, name: str) -> list[tuple[int, bytes]]:
    """Each key comes with the type of slot that it opens."""
    if content.startswith(MAGIC) or BEGIN in content.decode(encoding_of(content), "replace"):
        locked = EncryptedFile(io.BytesIO(content))
        file_key = locked.open_with_passphrase(options, name)
        if not file_key:
            raise Failure(WRONG_KEY, "the passphrase does not unlock it")
        return keys_in(b"".join(locked.chunks(file_key)), options, name)  # it may be locked twice
    lines = [
        line.partition("#")[0].strip()
        for line in content.decode(encoding_of(content), "replace").splitlines()
    ]
    text = "\n".join(filter(None, lines)) + "\n"
    blocks = re.findall("-----BEGIN OPENSSH PRIVATE KEY-----[^-]*-----END OPENSSH PRIVATE KEY-----\n", text)
    keys = [(X25519, from_openssh(block.encode(), options, name)) for block in blocks]
    # A key that was typed from paper may have spaces and line breaks.
    pattern = "(gcm-shared-key-|(?:gcm|age)-secret-key-(pq-)?)1(.{0,58})"
    for prefix, pq, symbols in re.findall(pattern, "".join(text.lower().split())):
        keys.append((XWING if pq else SHARED if "shared" in prefix else X25519, from_bech32(prefix, symbols)))
    require(keys, "it holds no secret key; a public key opens nothing, and a plugin needs gcmcrypt", USAGE)
    return keys


# Argon2id came to `cryptography` in version 44, and ML-KEM later still. Rescue systems have older ones, so
# both are written out here too. These versions are slow, and their timing depends on the secret.


def argon2id(password: bytes, salt: bytes, passes: int, kib: int) -> bytes:
    with contextlib.suppress(ImportError, UnsupportedAlgorithm):
        from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

        return Argon2id(salt=salt, length=32, iterations=passes, lanes=1, memory_cost=kib).derive(password)
    if passes * kib > 2**15:
        print("This `cryptography` lacks Argon2, so a passphrase takes some minutes.", file=sys.stderr)
    return plain_argon2id(password, salt, passes, kib)


def plain_argon2id(password: bytes, salt: bytes, passes: int, kib: int) -> bytes:
    """RFC 9106, with one lane. A block is a number of 8,192 bits."""
    low, word = 2**32 - 1, 2**64 - 1
    rows = [list(range(first, first + 16)) for first in range(0, 128, 16)]
    columns = [[row[first + k] for row in rows for k in (0, 1)] for first in range(0, 16, 2)]
    quarters = [
        [words[4 * k + (first + slant * k) % 4] for k in range(4)]
        for words in rows + columns
        for slant in (0, 1)
        for first in range(4)
    ]

    def compress(block: int) -> int:
        v = list(struct.unpack("<128Q", block.to_bytes(1024, "little")))
        for i, j, k, m in quarters:
            a, b, c, d = v[i], v[j], v[k], v[m]
            for first, second in (32, 24), (16, 63):
                a = (a + b + 2 * (a & low) * (b & low)) & word
                d = ((d ^ a) * (word + 2) >> first) & word  # two copies side by side, so a shift rotates
                c = (c + d + 2 * (c & low) * (d & low)) & word
                b = ((b ^ c) * (word + 2) >> second) & word
            v[i], v[j], v[k], v[m] = a, b, c, d
        return block ^ int.from_bytes(struct.pack("<128Q", *v), "little")

    head = struct.pack("<7I", 1, 32, kib, passes, 0x13, 2, len(password))
    seed = hashlib.blake2b(head + password + struct.pack("<I", len(salt)) + salt + bytes(8)).digest()
    segment, size = kib // 4, kib // 4 * 4
    blocks = [0] * size
    for i in 0, 1:
        chain = [hashlib.blake2b(struct.pack("<I64sQ", 1024, seed, i)).digest()]
        while len(chain) < 31:
            chain.append(hashlib.blake2b(chain[-1]).digest())
        blocks[i] = int.from_bytes(b"".join(link[:32] for link in chain) + chain[-1][32:], "little")
    for sweep in range(passes):
        for i in range(0 if sweep else 2, size):
            part, index = divmod(i, segment)
            choice = blocks[i - 1] & low
            if sweep == 0 and part < 2:
                if i == 2 or index % 128 == 0:
                    counters = struct.pack("<7Q", 0, 0, part, size, passes, 2, index // 128 + 1)
                    addresses = compress(compress(int.from_bytes(counters, "little")))
                choice = addresses >> 64 * (index % 128) & low
            reach = 3 * segment + index - 1 if sweep else i - 1
            blocks[i] ^= compress(blocks[i - 1] ^ blocks[i - 2 - (reach * (choice * choice >> 32) >> 32)])
    return hashlib.blake2b(
        struct.pack("<I", 32) + blocks[-1].to_bytes(1024, "little"), digest_size=32
    ).digest()


def ml_kem_decapsulate(seed: bytes, ciphertext: bytes) -> bytes:
    with contextlib.suppress(ImportError, UnsupportedAlgorithm):
        from cryptography.hazmat.primitives.asymmetric.mlkem import MLKEM768PrivateKey

        return MLKEM768PrivateKey.from_seed_bytes(seed).decapsulate(ciphertext)
    return plain_ml_kem_decapsulate(seed, ciphertext)


def plain_ml_kem_decapsulate(seed: bytes, ciphertext: bytes) -> bytes:
    """ML-KEM-768 of FIPS 203, with its names. The NTT is a plain product with a matrix."""
    q = 3329
    powers = [pow(17, n, q) for n in range(256)]
    roots = [2 * int(f"{i:07b}"[::-1], 2) + 1 for i in range(128)]
    forward = [[powers[root * j % 256] for j in range(128)] for root in roots]
    inverse = [[powers[-root * j % 256] * 3303 for root in roots] for j in range(128)]

    def transform(matrix: list[list[int]], f: list[int]) -> list[int]:
        return [sum(map(operator.mul, row, f[k::2])) % q for row in matrix for k in (0, 1)]

    def add(*terms: list[int]) -> list[int]:
        return [sum(term[i] for term in terms) % q for i in range(256)]

    def times(f: list[int], g: list[int]) -> list[int]:
        pairs = ((f[i], f[i + 1], g[i], g[i + 1], powers[roots[i // 2]]) for i in range(0, 256, 2))
        return [x for a, b, c, d, gamma in pairs for x in (a * c + b * d * gamma, a * d + b * c)]

    def dot(fs: list[list[int]], gs: list[list[int]]) -> list[int]:
        return add(*map(times, fs, gs))

    def decode(data: bytes, bits: int) -> list[int]:
        number = int.from_bytes(data, "little")
        return [number >> shift & 2**bits - 1 for shift in range(0, 8 * len(data), bits)]

    def encode(f: list[int], bits: int) -> bytes:
        return sum(x << bits * i for i, x in enumerate(f)).to_bytes(32 * bits, "little")

    def compress(f: list[int], bits: int) -> bytes:
        return encode([((x << bits) + q // 2) // q % 2**bits for x in f], bits)

    def decompress(data: bytes, bits: int) -> list[int]:
        return [(x * q + 2 ** (bits - 1)) >> bits for x in decode(data, bits)]

    def noise(key: bytes, number: int) -> list[int]:
        nibbles = decode(hashlib.shake_256(key + bytes([number])).digest(128), 4)
        return [(x & 1) + (x >> 1 & 1) - (x >> 2 & 1) - (x >> 3) for x in nibbles]

    def uniform(key: bytes) -> list[int]:
        return [x for x in decode(hashlib.shake_128(key).digest(1008), 12) if x < q][:256]

    rho, sigma = struct.unpack("32s32s", hashlib.sha3_512(seed[:32] + b"\3").digest())
    a = [[uniform(rho + bytes([j, i])) for j in range(3)] for i in range(3)]
    s = [transform(forward, noise(sigma, i)) for i in range(3)]
    t = [add(dot(a[i], s), transform(forward, noise(sigma, 3 + i))) for i in range(3)]
    public_hash = hashlib.sha3_256(b"".join(encode(f, 12) for f in t) + rho).digest()

    u = [transform(forward, decompress(ciphertext[i : i + 320], 10)) for i in (0, 320, 640)]
    m = compress(add(decompress(ciphertext[960:], 4), [-x for x in transform(inverse, dot(s, u))]), 1)
    key, r = struct.unpack("32s32s", hashlib.sha3_512(m + public_hash).digest())

    y = [transform(forward, noise(r, i)) for i in range(3)]
    u = [add(transform(inverse, dot([row[i] for row in a], y)), noise(r, 3 + i)) for i in range(3)]
    v = add(transform(inverse, dot(t, y)), noise(r, 6), decompress(m, 1))
    is_honest = hmac.compare_digest(b"".join(compress(f, 10) for f in u) + compress(v, 4), ciphertext)
    return bytes(key) if is_honest else hashlib.shake_256(seed[32:] + ciphertext).digest(32)


# The command


@contextlib.contextmanager
def naming(name: str, unreadable: int) -> Iterator[None]:
    """Puts the name in front of a failure, and gives a failed system call this exit code."""
    if re.search(r"-KEY-(PQ-)?1\w{20}|-----BEGIN ", name, re.IGNORECASE) and not os.path.exists(name):
        raise Failure(USAGE, "a key was given in place of a file's name; save it in a file")
    try:
        yield
    except Failure as failure:
        raise Failure(failure.args[0], f"{name!r}: {failure.args[1]}") from None
    except (OSError, UnicodeError) as error:
        raise Failure(unreadable, f"{name!r}: {getattr(error, 'strerror', 'it is not UTF-8 text')}") from None


def read_secret_file(name: str) -> bytes:
    with open(name, "rb") as file:
        content = file.read(2**22 + 1)
    require(len(content) <= 2**22, "it is too large to be a key or a passphrase", USAGE)
    return content


def rescue(options: argparse.Namespace) -> None:
    require(not sys.stdout.isatty(), "the data goes to standard output; redirect it with > DATA", USAGE)
    if options.passphrase_file:
        with naming(options.passphrase_file, USAGE):
            content = read_secret_file(options.passphrase_file)
            options.passphrase = re.split("\r?\n", content.decode(encoding_of(content)))[0]
            require(options.passphrase, "its first line is empty", USAGE)
    keys = []
    for name in options.key:
        with naming(name, USAGE):
            keys += keys_in(read_secret_file(name), options, repr(name))
    with naming(options.file, SYSTEM), open(0 if options.file == "-" else options.file, "rb") as source:
        file = EncryptedFile(source)
        require(keys or options.passphrase or file.stretched, "it has no passphrase; give -k KEY", USAGE)
        file_key = file.open_with_keys(keys)
        if not file_key and (options.passphrase or not keys):
            file_key = file.open_with_passphrase(options, repr(options.file))
        if not file_key:
            raise Failure(WRONG_KEY, "no given key or passphrase opens it, or its header is damaged")
        with open(1, "wb", closefd=False) as output:
            output.writelines(file.chunks(file_key))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("-k", "--key", action="append", default=[], help="a secret key file; it may repeat")
    parser.add_argument("--passphrase-file", help="its first line opens the file, or unlocks a key")
    parser.add_argument("--allow-costly-kdf", action="store_true", help="accept any cost of a passphrase")
    parser.add_argument("file", metavar="FILE", help="the encrypted file, or - for standard input")
    try:
        rescue(parser.parse_args(namespace=argparse.Namespace(passphrase=None)))
    except Failure as failure:
        print(f"{parser.prog}: {failure.args[1]}", file=sys.stderr)
        return int(failure.args[0])
    except MemoryError:
        print(f"{parser.prog}: there is not enough memory for the passphrase", file=sys.stderr)
        return SYSTEM
    return 0


if __name__ == "__main__":
    sys.exit(main())

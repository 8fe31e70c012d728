"""A second implementation of docs/file-format.md, on `cryptography` and its Cobblestone."""

import hashlib
import os
import struct
import unicodedata

from cryptography.cobblestone import Cobblestone256Decryptor, Cobblestone256Encryptor
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

MAGIC = b"\x89GCM\r\n\x1a\n"
SHARED, PASSPHRASE, X25519, RECIPIENTS = 1, 2, 3, 4
NAMES = {SHARED: b"shared", PASSPHRASE: b"passphrase", X25519: b"x25519", RECIPIENTS: b"recipients"}


def bech32(prefix, key):
    """The checksum is found by long division over GF(32), not by the usual shift register."""

    def times(a, b):
        product = 0
        for bit in range(5):
            product ^= a * (b >> bit & 1)
            a = a << 1 ^ (0b101001 if a & 16 else 0)
        return product

    lower = prefix.lower().encode()
    data = [int.from_bytes(key, "big") << 4 >> shift & 31 for shift in range(255, -1, -5)]
    rest = [1, *(c >> 5 for c in lower), 0, *(c & 31 for c in lower), *data, 0, 0, 0, 0, 0, 1]
    while len(rest) > 6:
        lead, *rest = rest
        for place, coefficient in enumerate([29, 22, 20, 21, 29, 18]):
            rest[place] ^= times(lead, coefficient)
    text = prefix + "1" + "".join("qpzry9x8gf2tvdw0s3jn54khce6mua7l"[symbol] for symbol in data + rest)
    return text.upper() if prefix.isupper() else text


def public_of(secret):
    return X25519PrivateKey.from_private_bytes(secret).public_key().public_bytes_raw()


def agree(secret, public):
    return X25519PrivateKey.from_private_bytes(secret).exchange(X25519PublicKey.from_public_bytes(public))


def stretch(passphrase, parameters):
    passes, memory, salt = struct.unpack(">II16s", parameters)
    argon2 = Argon2id(salt=salt, length=32, iterations=passes, lanes=1, memory_cost=memory)
    return argon2.derive(unicodedata.normalize("NFC", passphrase).encode())


def slot_cipher(kind, ikm, salt):
    return AESGCM(HKDF(SHA256(), 32, salt, b"gcmcrypt/v1/" + NAMES[kind]).derive(ikm))


class Writer:
    def __init__(self, slot_count):
        self.file_key = os.urandom(32)
        self.header = MAGIC + struct.pack(">BH", 1, slot_count)

    def raw(self, kind, body):
        self.header += struct.pack(">BH", kind, len(body)) + body
        return self

    def sealed(self, kind, start, ikm, salt, content):
        return self.raw(
            kind, start + slot_cipher(kind, ikm, salt).encrypt(bytes(12), content, self.header[:11])
        )

    def shared(self, key):
        salt = os.urandom(32)
        return self.sealed(SHARED, salt, key, salt, self.file_key)

    def passphrase(self, text):
        parameters, salt = struct.pack(">II", 2, 64) + os.urandom(16), os.urandom(32)
        return self.sealed(PASSPHRASE, parameters + salt, stretch(text, parameters), salt, self.file_key)

    def x25519(self, public):
        secret = os.urandom(32)
        ephemeral = public_of(secret)
        return self.sealed(X25519, ephemeral, agree(secret, public), ephemeral + public, self.file_key)

    def recipients(self, *publics):
        return self.sealed(RECIPIENTS, b"", self.file_key, None, b"".join(publics))

    def finish(self, data):
        payload = Cobblestone256Encryptor(self.file_key, hashlib.sha512(self.header).digest())
        return self.header + payload.update(data) + payload.finalize()


class Reader:
    """Each method takes the last slot of its type."""

    def __init__(self, content):
        assert content[:9] == MAGIC + b"\x01"
        self.slots, end = [], 11
        for _ in range(int.from_bytes(content[9:11], "big")):
            kind, size = struct.unpack_from(">BH", content, end)
            end += 3 + size
            self.slots.append((kind, content[end - size : end]))
        self.bodies = dict(self.slots)
        self.header, self.payload = content[:end], content[end:]

    def opened(self, kind, ikm, salt, start):
        return slot_cipher(kind, ikm, salt).decrypt(bytes(12), self.bodies[kind][start:], self.header[:11])

    def shared(self, key):
        return self.opened(SHARED, key, self.bodies[SHARED][:32], 32)

    def passphrase(self, text):
        body = self.bodies[PASSPHRASE]
        return self.opened(PASSPHRASE, stretch(text, body[:24]), body[24:56], 56)

    def x25519(self, secret):
        ephemeral = self.bodies[X25519][:32]
        return self.opened(X25519, agree(secret, ephemeral), ephemeral + public_of(secret), 32)

    def recipients(self, file_key):
        return self.opened(RECIPIENTS, file_key, None, 0)

    def data(self, file_key):
        payload = Cobblestone256Decryptor(file_key, hashlib.sha512(self.header).digest())
        return payload.update(self.payload) + payload.finalize()

"""A second implementation of docs/file-format.md, on `cryptography` and its Cobblestone."""

import hashlib
import os
import struct
import unicodedata

from cryptography.cobblestone import Cobblestone256Decryptor, Cobblestone256Encryptor
from cryptography.hazmat.primitives.asymmetric.mlkem import MLKEM768PrivateKey, MLKEM768PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

MAGIC = b"\x89GCM\r\n\x1a\n"
SHARED, PASSPHRASE, X25519, RECIPIENTS, XWING, PLUGIN, READER, SENDER, FILLER = range(1, 10)
NAMES = dict(enumerate(b"shared passphrase x25519 recipients xwing plugin reader sender".split(), SHARED))


def bech32(prefix, key):
    """The checksum is found by long division over GF(32), not by the usual shift register."""

    def times(a, b):
        product = 0
        for bit in range(5):
            product ^= a * (b >> bit & 1)
            a = a << 1 ^ (0b101001 if a & 16 else 0)
        return product

    lower = prefix.lower().encode()
    spare = -8 * len(key) % 5
    number = int.from_bytes(key, "big") << spare
    data = [number >> shift & 31 for shift in range(8 * len(key) + spare - 5, -1, -5)]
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


def xwing_expand(seed):
    """Returns the ML-KEM key and the X25519 secret."""
    expanded = hashlib.shake_256(seed).digest(96)
    return MLKEM768PrivateKey.from_seed_bytes(expanded[:64]), expanded[64:]


def xwing_public_of(seed):
    ml_kem, secret = xwing_expand(seed)
    return ml_kem.public_key().public_bytes_raw() + public_of(secret)


def xwing_combine(ml_kem_secret, agreed, ephemeral, public):
    return hashlib.sha3_256(
        ml_kem_secret + agreed + ephemeral + public + bytes.fromhex("5c2e2f2f5e5c")
    ).digest()


def xwing_encapsulate(public):
    """Returns the ciphertext and the secret."""
    ml_kem_secret, ciphertext = MLKEM768PublicKey.from_public_bytes(public[:-32]).encapsulate()
    secret = os.urandom(32)
    ephemeral = public_of(secret)
    return ciphertext + ephemeral, xwing_combine(
        ml_kem_secret, agree(secret, public[-32:]), ephemeral, public[-32:]
    )


def xwing_decapsulate(seed, ciphertext):
    (ml_kem, secret), ephemeral = xwing_expand(seed), ciphertext[-32:]
    return xwing_combine(
        ml_kem.decapsulate(ciphertext[:-32]), agree(secret, ephemeral), ephemeral, public_of(secret)
    )


def proof(agreed, file_key, sender, reader, time, header):
    info = b"gcmcrypt/v1/proof" + sender + reader + struct.pack(">Q", time) + hashlib.sha256(header).digest()
    return HKDF(SHA256(), 16, file_key, info).derive(agreed)


def stretch(passphrase, parameters):
    """Bytes are taken as they are."""
    if isinstance(passphrase, str):
        passphrase = unicodedata.normalize("NFC", passphrase).encode()
    passes, memory, salt = struct.unpack(">II16s", parameters)
    argon2 = Argon2id(salt=salt, length=32, iterations=passes, lanes=1, memory_cost=memory)
    return argon2.derive(passphrase)


def slot_cipher(kind, ikm, salt):
    return AESGCM(HKDF(SHA256(), 32, salt, b"gcmcrypt/v1/" + NAMES[kind]).derive(ikm))


class Writer:
    def __init__(self, slot_count):
        self.file_key = os.urandom(32)
        self.header = MAGIC + struct.pack(">BH", 1, slot_count)
        self.index = 0
        self.provable = []  # the X25519 key of each slot of type 3 or 5

    def raw(self, kind, body):
        self.index += 1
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
        self.provable.append(public)
        return self.sealed(X25519, ephemeral, agree(secret, public), ephemeral + public, self.file_key)

    def recipients(self, *publics):
        return self.sealed(RECIPIENTS, b"", self.file_key, None, b"".join(publics))

    def xwing(self, public, encapsulation=None):
        (ciphertext, secret), salt = encapsulation or xwing_encapsulate(public), os.urandom(32)
        self.provable.append(public[-32:])
        return self.sealed(XWING, ciphertext + salt, secret, salt, self.file_key)

    def plugin(self, stanzas, secret):
        salt = os.urandom(32)
        return self.sealed(PLUGIN, stanzas + salt, secret, salt, self.file_key)

    def reader(self, kind, key):
        return self.sealed(READER, b"", self.file_key, struct.pack(">H", self.index), bytes([kind]) + key)

    def vouching(self, secret, time):
        """What a sender slot would hold, if it came next."""
        sender = public_of(secret)
        proofs = [
            proof(agree(secret, each), self.file_key, sender, each, time, self.header)
            for each in self.provable
        ]
        return sender + struct.pack(">Q", time) + b"".join(proofs)

    def sender(self, content):
        return self.sealed(SENDER, b"", self.file_key, None, content)

    def filler(self, size):
        return self.raw(FILLER, bytes(size))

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

    def xwing(self, seed):
        body = self.bodies[XWING]
        return self.opened(XWING, xwing_decapsulate(seed, body[:1120]), body[1120:1152], 1152)

    def stanzas(self):
        return self.bodies[PLUGIN][:-80]

    def plugin(self, secret):
        return self.opened(PLUGIN, secret, self.bodies[PLUGIN][-80:-48], -48)

    def readers(self, file_key):
        """What each slot of type 7 holds."""
        return [
            slot_cipher(READER, file_key, struct.pack(">H", index)).decrypt(bytes(12), body, self.header[:11])
            for index, (kind, body) in enumerate(self.slots)
            if kind == READER
        ]

    def sender(self, file_key, secret, place):
        """Checks proof number `place` with an X25519 secret, and returns the sender and the time."""
        assert self.slots[-1][0] == SENDER
        content = self.opened(SENDER, file_key, None, 0)
        assert len(content) == 40 + 16 * sum(kind in (X25519, XWING) for kind, _ in self.slots)
        sender, time = struct.unpack_from(">32sQ", content)
        before = self.header[: -3 - len(self.bodies[SENDER])]
        expected = proof(agree(secret, sender), file_key, sender, public_of(secret), time, before)
        assert content[40 + 16 * place :][:16] == expected
        return sender, time

    def data(self, file_key):
        payload = Cobblestone256Decryptor(file_key, hashlib.sha512(self.header).digest())
        return payload.update(self.payload) + payload.finalize()

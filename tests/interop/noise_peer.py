"""docs/tunnel-protocol.md on top of the noiseprotocol package. It shares no code with gcmcrypt."""

import hashlib

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.mlkem import MLKEM768PrivateKey, MLKEM768PublicKey
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from noise.connection import Keypair, NoiseConnection

DATA, OPEN, END, ABORT, PING, READY, DONE, KEY, STANDBY = range(9)
PONG, ACK, BLOCKED, RESUME, RESUMED = range(9, 14)
SHARED, PUBLIC = 1, 2
HYBRID, SPARES, REVERSE = 1, 2, 4  # the second is the feature STANDBY
ECHO, RESUMING = 8, 16  # the second is the feature RESUME
PORTS = 32
REUSE = 128
KEM_KEY_SIZE = 1184
PROTOCOLS = {SHARED: b"Noise_NNpsk0_25519_AESGCM_SHA256", PUBLIC: b"Noise_IK_25519_AESGCM_SHA256"}
REKEY_INTERVAL = 65536


class Peer:
    """One end of a connection. It sends whatever records it is told to, allowed or not."""

    def __init__(self, connection, mode, key, service=""):
        self.connection = connection
        self.input = connection.makefile("rb")
        self.preamble = b"GCMT\x01" + bytes([mode])
        self.noise = NoiseConnection.from_name(PROTOCOLS[mode])
        self.noise.set_prologue(self.preamble + service.encode())
        if mode == SHARED:
            self.noise.set_psks(HKDF(hashes.SHA256(), 32, None, b"gcmcrypt/v1/tunnel").derive(key))
        else:
            self.noise.set_keypair_from_private_bytes(Keypair.STATIC, key)
        self.sent = self.received = 0
        self.their_payload, self.is_client = None, False
        self.reuses = False

    def connect(self, server=None, payload=b"\0\0"):
        self.is_client = True
        self.noise.set_as_initiator()
        if server:
            self.noise.set_keypair_from_public_bytes(Keypair.REMOTE_STATIC, server)
        self.noise.start_handshake()
        self.connection.sendall(self.preamble + frame(self.noise.write_message(payload)))
        self.their_payload = self.noise.read_message(self.read_frame())
        return self

    def accept(self, payload=b"\0\0"):
        self.noise.set_as_responder()
        self.noise.start_handshake()
        assert self.input.read(6) == self.preamble
        self.their_payload = self.noise.read_message(self.read_frame())
        self.connection.sendall(frame(self.noise.write_message(payload)))
        return self

    def connect_with(self, features, server=None, heartbeat=0, terms=b""):
        """Offers features, and sends KEY if HYBRID is agreed."""
        self.connect(server, payload_of(heartbeat, features) + terms)
        self.reuses = bool(self.their_features() & REUSE)
        if self.their_features() & HYBRID:
            key = MLKEM768PublicKey.from_public_bytes(bytes(self.their_payload[3 : 3 + KEM_KEY_SIZE]))
            secret, ciphertext = key.encapsulate()
            self.send(KEY, ciphertext)
            self.mix_in(secret, ciphertext)
        return self

    def accept_with(self, features, heartbeat=0, kem_key=None, terms=b""):
        """Agrees to features, whatever was offered, and with HYBRID waits for KEY."""
        self.reuses = bool(features & REUSE)
        if not features & HYBRID:
            return self.accept(payload_of(heartbeat, features) + terms)
        key = kem_key or MLKEM768PrivateKey.generate()
        self.accept(payload_of(heartbeat, features) + key.public_key().public_bytes_raw() + terms)
        kind, ciphertext = self.receive()
        assert kind == KEY
        self.mix_in(key.decapsulate(bytes(ciphertext)), ciphertext)
        return self

    def their_features(self):
        return self.their_payload[2] if len(self.their_payload) > 2 else 0

    def their_terms(self):
        """RESUME's seconds and instance. A server's ML-KEM key stands before them."""
        has_key = self.is_client and self.their_features() & HYBRID
        terms = bytes(self.their_payload[3 + KEM_KEY_SIZE if has_key else 3 :])
        return int.from_bytes(terms[:4], "big"), terms[4:20]

    def mix_in(self, secret, ciphertext):
        protocol = self.noise.noise_protocol
        states = [protocol.cipher_state_encrypt, protocol.cipher_state_decrypt]
        up, down = states if self.is_client else reversed(states)
        info = b"gcmcrypt/v1/hybrid" + hashlib.sha256(ciphertext).digest()
        keys = HKDF(hashes.SHA256(), 64, self.noise.get_handshake_hash(), info).derive(up.k + down.k + secret)
        up.initialize_key(keys[:32])
        down.initialize_key(keys[32:])
        self.sent = self.received = 0

    def read_frame(self):
        length = self.input.read(2)
        if not length:
            raise EOFError
        return self.input.read(int.from_bytes(length, "big"))

    def seal(self, kind, body=b""):
        if self.sent and self.sent % REKEY_INTERVAL == 0:
            self.noise.rekey_outbound_cipher()
        self.sent += 1
        message = self.noise.encrypt(bytes([kind]) + body)
        if kind == DONE and self.reuses:
            self.noise.rekey_outbound_cipher()
        return frame(message)

    def send(self, kind, body=b""):
        self.connection.sendall(self.seal(kind, body))

    def receive(self):
        if self.received and self.received % REKEY_INTERVAL == 0:
            self.noise.rekey_inbound_cipher()
        self.received += 1
        plaintext = self.noise.decrypt(self.read_frame())
        if plaintext[0] == DONE and self.reuses:
            self.noise.rekey_inbound_cipher()
        return plaintext[0], plaintext[1:]

    def receive_data(self, size):
        data = b""
        while len(data) < size:
            kind, body = self.receive()
            assert kind == DATA
            data += body
        return data

    def is_closed(self):
        return self.input.read(1) == b""

    def close(self):
        self.input.close()
        self.connection.close()


def payload_of(heartbeat, features):
    return heartbeat.to_bytes(2, "big") + (bytes([features]) if features else b"")


def terms_of(seconds, instance):
    return seconds.to_bytes(4, "big") + instance


def frame(message):
    return len(message).to_bytes(2, "big") + bytes(message)

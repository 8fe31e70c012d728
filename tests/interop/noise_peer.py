"""docs/tunnel-protocol.md on top of the noiseprotocol package. It shares no code with gcmcrypt."""

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from noise.connection import Keypair, NoiseConnection

DATA, OPEN, END, ABORT, PING, READY, DONE = range(7)
SHARED, PUBLIC = 1, 2
HYBRID = 1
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
        self.their_payload = None

    def connect(self, server=None, payload=b"\0\0"):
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

    def read_frame(self):
        length = self.input.read(2)
        if not length:
            raise EOFError
        return self.input.read(int.from_bytes(length, "big"))

    def seal(self, kind, body=b""):
        if self.sent and self.sent % REKEY_INTERVAL == 0:
            self.noise.rekey_outbound_cipher()
        self.sent += 1
        return frame(self.noise.encrypt(bytes([kind]) + body))

    def send(self, kind, body=b""):
        self.connection.sendall(self.seal(kind, body))

    def receive(self):
        if self.received and self.received % REKEY_INTERVAL == 0:
            self.noise.rekey_inbound_cipher()
        self.received += 1
        plaintext = self.noise.decrypt(self.read_frame())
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


def frame(message):
    return len(message).to_bytes(2, "big") + bytes(message)

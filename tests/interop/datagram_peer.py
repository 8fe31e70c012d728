"""DATAGRAMS of docs/tunnel-protocol.md, over a flow of the independent peer."""

import os
import struct

from noise_peer import DATA, PING

DATAGRAMS = 0x40
LARGEST = 65507
HEADER = struct.Struct(">QH")


def framed(source, body):
    return HEADER.pack(source, len(body)) + body


class DatagramPeer:
    """Trades HELLOs at once, and acknowledges each frame as it is taken."""

    def __init__(self, peer, instance=None):
        self.peer, self.input = peer, b""
        self.sent = self.received = self.acknowledged = 0
        self.send(0, instance or os.urandom(16))
        source, self.their_instance = self.next_frame()
        assert (source, len(self.their_instance)) == (0, 16)
        self.count(self.their_instance)

    def write(self, data, piece=65518):
        for start in range(0, len(data), piece):
            self.peer.send(DATA, data[start : start + piece])

    def send(self, source, body, piece=65518):
        self.write(framed(source, body), piece)
        self.sent += HEADER.size + len(body)

    def read(self, size):
        while len(self.input) < size:
            kind, body = self.peer.receive()
            assert kind in (DATA, PING)
            self.input += body if kind == DATA else b""
        data, self.input = self.input[:size], self.input[size:]
        return data

    def next_frame(self):
        source, size = HEADER.unpack(self.read(HEADER.size))
        return source, self.read(size)

    def count(self, body):
        self.received += HEADER.size + len(body)
        self.write(framed(0, self.received.to_bytes(8, "big")))

    def take_ack(self, body):
        (count,) = struct.unpack(">Q", body)
        assert self.acknowledged <= count <= self.sent
        self.acknowledged = count

    def receive(self):
        """The next datagram, and its source."""
        while (frame := self.next_frame())[0] == 0:
            self.take_ack(frame[1])
        self.count(frame[1])
        return frame

    def await_acknowledgement(self):
        while self.acknowledged < self.sent:
            source, body = self.next_frame()
            assert source == 0
            self.take_ack(body)

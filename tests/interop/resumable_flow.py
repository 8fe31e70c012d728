"""ECHO and RESUME of docs/tunnel-protocol.md, written from that page alone."""

import contextlib
import hmac
import os
import socket
import struct

from noise_peer import ABORT, ACK, BLOCKED, DATA, DONE, END, OPEN, PING, PONG, READY, RESUME, RESUMED

FIRST_LIMIT, LARGEST_DATA = 65536, 65518


class Aborted(Exception):
    """The other end sent ABORT."""

    def __init__(self, reason):
        super().__init__(reason)
        self.reason = reason


class Cut(Exception):
    """The record that `Flow.lose_after` chose was lost, and its wire with it."""


def numbers(*values):
    return struct.pack(f">{len(values)}Q", *values)


def next_record(link):
    """Answers PINGs on the way, and raises Aborted for ABORT."""
    while True:
        kind, body = link.receive()
        if kind == ABORT:
            raise Aborted(body[0])
        if kind != PING:
            return kind, body
        if body:
            link.send(PONG, body)


def last_records(link):
    """The types of all that still arrives before the other end closes."""
    kinds = []
    with contextlib.suppress(EOFError, ConnectionResetError):
        while True:
            kinds.append(link.receive()[0])
    return kinds


class Flow:
    """One end of a flow. It keeps the rules unless a test steps in, and asserts that the other end does."""

    def __init__(self, link, is_opener):
        self.link, self.is_opener = link, is_opener
        self.id = self.secret = None
        self.attempt = 0
        # What this end sends. `position` is the next number on this link, and `sent` the highest on any.
        self.output, self.is_ending = bytearray(), False
        self.position = self.sent = self.acknowledged = 0
        self.allowed, self.blocked_at = FIRST_LIMIT, None
        # What it receives. `told` is its latest acknowledgement.
        self.input, self.has_end, self.has_done = bytearray(), False, False
        self.window, self.told = FIRST_LIMIT, (0, FIRST_LIMIT)
        self.acknowledges = True
        self.lose_after = self.pong = None

    @classmethod
    def open(cls, link):
        flow = cls(link, is_opener=True)
        link.send(OPEN, b"\0")
        kind, body = next_record(link)
        assert (kind, len(body)) == (READY, 48)
        flow.id, flow.secret = body[:16], body[16:]
        flow.acknowledge()
        return flow

    @classmethod
    def answer(cls, link):
        flow = cls(link, is_opener=False)
        flow.id, flow.secret = os.urandom(16), os.urandom(32)
        assert next_record(link)[0] == OPEN
        link.send(READY, flow.id + flow.secret)
        while flow.step() != ACK:
            pass
        return flow

    def mac(self, label, link, fields):
        text = b"gcmcrypt/v1/" + label + link.noise.get_handshake_hash() + fields
        return hmac.digest(self.secret, text, "sha256")

    def request(self, link, attempt=None, acknowledgement=None):
        """The body of a RESUME."""
        fields = self.id + numbers(attempt or self.attempt + 1, *(acknowledgement or self.acknowledgement()))
        return fields + self.mac(b"resume", link, fields)

    def reply(self, link, acknowledgement=None):
        """The body of a RESUMED."""
        fields = numbers(*(acknowledgement or self.acknowledgement()))
        return fields + self.mac(b"resumed", link, fields)

    def take_request(self, link):
        kind, body = next_record(link)
        assert (kind, len(body), body[:16]) == (RESUME, 72, self.id)
        assert body[40:] == self.mac(b"resume", link, body[:40])
        attempt, received, limit = struct.unpack(">3Q", body[16:40])
        assert attempt > self.attempt
        self.attempt = attempt
        self.take_acknowledgement(received, limit, self.sent)

    def resume(self, link):
        """Goes on over another link, in either part. Returns the body of the record that it sent."""
        if self.is_opener:
            self.has_done = self.has_done and self.is_done_acknowledged()
            told, own = self.acknowledgement(), self.request(link)
            self.attempt += 1
            link.send(RESUME, own)
            kind, body = next_record(link)
            assert (kind, body[16:]) == (RESUMED, self.mac(b"resumed", link, body[:16]))
            self.take_acknowledgement(*struct.unpack(">2Q", body[:16]), self.sent)
        else:
            self.take_request(link)
            told, own = self.acknowledgement(), self.reply(link)
            link.send(RESUMED, own)
        self.link, self.told, self.position, self.blocked_at = link, told, self.acknowledged, None
        self.speak()
        return own

    def is_done_acknowledged(self):
        return self.acknowledged == len(self.output) + 2

    def acknowledgement(self):
        counts_done = self.has_done and (not self.is_opener or self.is_done_acknowledged())
        return len(self.input) + self.has_end + counts_done, max(self.told[1], len(self.input) + self.window)

    def acknowledge(self):
        acknowledgement = self.acknowledgement()
        self.send(ACK, numbers(*acknowledgement))
        self.told = acknowledgement

    def take_acknowledgement(self, received, limit, most):
        assert self.acknowledged <= received <= most
        assert limit >= self.allowed
        self.acknowledged, self.allowed = received, limit

    def count_record(self):
        if self.lose_after == 0:
            self.lose_after = None
            raise Cut
        if self.lose_after:
            self.lose_after -= 1

    def send(self, kind, body=b"", numbered=0):
        self.count_record()
        self.link.send(kind, body)
        self.position += numbered
        self.sent = max(self.sent, self.position)

    def speak(self):
        """Sends all that is due."""
        size = len(self.output)
        if self.acknowledges and self.acknowledgement() != self.told:
            self.acknowledge()
        while (room := min(size, self.allowed) - self.position) > 0:
            piece = bytes(self.output[self.position : self.position + min(room, LARGEST_DATA)])
            self.send(DATA, piece, len(piece))
        if self.position < size and self.blocked_at != self.allowed:
            self.send(BLOCKED)
            self.blocked_at = self.allowed
        if self.is_ending and self.position == size:
            self.send(END, numbered=1)
        if self.has_end and self.position == self.acknowledged == size + 1:
            self.send(DONE, numbered=1)

    def step(self):
        """Takes one record, answers it, and returns its type."""
        kind, body = next_record(self.link)
        self.count_record()
        if kind == DATA:
            assert body and not self.has_end
            self.input += body
            assert len(self.input) <= self.told[1]
        elif kind == ACK:
            self.take_acknowledgement(*struct.unpack(">2Q", body), self.position)
        elif kind == END:
            assert not body and not self.has_end
            self.has_end = True
        elif kind == DONE:
            assert not body and not self.has_done
            assert self.has_end and self.told[0] > len(self.input), "DONE before its END was acknowledged"
            assert self.sent > len(self.output), "DONE before our END"
            self.has_done = True
        elif kind == PONG:
            self.pong = body
        else:
            assert (kind, body, self.has_end) == (BLOCKED, b"", False)
        self.speak()
        return kind

    def run_until(self, condition):
        self.speak()
        while not condition():
            self.step()

    def echo(self):
        """Returns once the other end has read all that was sent."""
        token = os.urandom(4)
        self.link.send(PING, token)
        self.run_until(lambda: self.pong == token)

    def write(self, data):
        self.output += data
        self.run_until(lambda: self.acknowledged == len(self.output))

    def read(self, size):
        """Returns once so many bytes have come in all."""
        self.run_until(lambda: len(self.input) >= size)
        return self.input

    def finish(self):
        self.is_ending = True
        self.run_until(lambda: self.has_done and self.is_done_acknowledged())
        assert ABORT not in last_records(self.link)
        self.link.close()

    def cut(self):
        """Ends the wire. The other end reads all that was sent, and what it has sent meanwhile is lost."""
        with contextlib.suppress(OSError):
            self.link.connection.shutdown(socket.SHUT_WR)
        assert ABORT not in last_records(self.link)
        self.link.close()

"""gcmcryptd against an independent peer, in both roles and both modes."""

import contextlib
import io
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from file_format import bech32, public_of
from noise_peer import ABORT, DATA, DONE, END, HYBRID, OPEN, PING, PUBLIC, READY, REKEY_INTERVAL, SHARED, Peer

sys.path.append(str(Path(__file__).parents[1] / "helpers"))
from sockets import PATIENCE, connect, in_background, listen, read_exactly  # noqa: E402

SHARED_KEY, DAEMON_KEY, PEER_KEY = (os.urandom(32) for _ in range(3))
SERVICE = "café"
both_modes = pytest.mark.parametrize("mode", [SHARED, PUBLIC], ids=["shared", "public"])


class Rig:
    """A daemon with one tunnel. The test is both its application and its peer."""

    def __init__(self, stack, directory, role, mode):
        self.stack, self.mode = stack, mode
        self.listener = stack.enter_context(listen("127.0.0.1:0"))
        self.listener.settimeout(PATIENCE)
        self.address = f"unix:{directory}/s"
        key = (
            bech32("GCM-SHARED-KEY-", SHARED_KEY) if mode == SHARED else bech32("GCM-SECRET-KEY-", DAEMON_KEY)
        )
        (directory / "key").write_text(key)
        (directory / "d.toml").write_text(
            f'[[tunnel]]\nname = "t"\nmode = "{role}"\nlisten = "{self.address}"\nkeys = ["key"]\n'
            f'connect = "127.0.0.1:{self.listener.getsockname()[1]}"\n'
            f'service = "{SERVICE}"\nheartbeat = 300\n'
            + (f'peers = ["{bech32("gcm", public_of(PEER_KEY))}"]' if mode == PUBLIC else ""),
            encoding="utf-8",
        )
        daemon = subprocess.Popen(["gcmcryptd", "-c", directory / "d.toml"], stderr=subprocess.PIPE)
        stack.callback(self.stop, daemon)
        assert any(b"ready: " in line for line in daemon.stderr)

    @staticmethod
    def stop(daemon):
        survived = daemon.poll() is None
        daemon.kill()
        print(daemon.communicate()[1].decode())
        assert survived

    def accepted(self):
        connection = self.stack.enter_context(self.listener.accept()[0])
        connection.settimeout(PATIENCE)
        return connection

    def peer(self, connection):
        peer = Peer(connection, self.mode, SHARED_KEY if self.mode == SHARED else PEER_KEY, SERVICE)
        self.stack.callback(peer.close)
        return peer

    def call(self, payload=b"\0\0"):
        server = public_of(DAEMON_KEY) if self.mode == PUBLIC else None
        return self.peer(connect(self.address)).connect(server, payload)

    def opened_as_client(self, payload=b"\0\0", origin=b"\0"):
        peer = self.call(payload)
        peer.send(OPEN, origin)
        assert peer.receive() == (READY, b"")
        return peer, self.accepted()

    def opened_as_server(self):
        application = self.stack.enter_context(connect(self.address))
        peer = self.peer(self.accepted()).accept()
        assert peer.receive() == (OPEN, b"\0")
        return peer, application


@pytest.fixture
def rig(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield lambda role, mode=SHARED: Rig(stack, tmp_path_factory.mktemp("t"), role, mode)


def converse_across_a_rekey(peer, application, features=b""):
    assert peer.their_payload == (300).to_bytes(2, "big") + features

    sizes = [65518, 1] + [1] * REKEY_INTERVAL + [65518]
    data = os.urandom(sum(sizes))
    source = io.BytesIO(data)
    records = b"".join(peer.seal(DATA, source.read(size)) for size in sizes)
    sender = in_background(peer.connection.sendall, records)
    assert read_exactly(application, len(data)) == data
    sender.join()

    # The daemon makes a record of each read, so each byte waits for the one before.
    while peer.received < REKEY_INTERVAL + 3:
        application.sendall(b"x")
        assert peer.receive() == (DATA, b"x")
    in_background(application.sendall, data)
    assert peer.receive_data(len(data)) == data

    application.shutdown(socket.SHUT_WR)
    assert peer.receive() == (END, b"")
    peer.send(END)
    assert application.recv(1) == b""
    assert peer.receive() == (DONE, b"")
    peer.send(DONE)
    assert peer.is_closed()


@both_modes
def test_daemon_as_server(rig, mode):
    converse_across_a_rekey(*rig("server", mode).opened_as_client())


@both_modes
def test_daemon_as_client(rig, mode):
    peer, application = rig("client", mode).opened_as_server()
    peer.send(READY)
    converse_across_a_rekey(peer, application, bytes([HYBRID]))


def test_later_additions_are_ignored(rig):
    server = rig("server")
    for origin in b"\0more", b"\x09", b"\x04" + bytes(20):
        peer, application = server.opened_as_client(b"\0\0\xf8more", origin)
        peer.send(DATA, b"x")
        peer.send(ABORT, b"\xff")
        assert application.recv(1) == b"x"
        with pytest.raises(ConnectionResetError):
            application.recv(1)
        assert peer.is_closed(), "nothing answers ABORT"


def test_it_pings_as_often_as_asked_from_open_on(rig):
    peer = rig("server").call(b"\0\1")
    time.sleep(1.3)
    peer.send(OPEN, b"\0")
    assert [peer.receive() for _ in range(2)] == [(READY, b""), (PING, b"")]


@pytest.mark.parametrize(
    "first", [(DATA, b"x"), (PING, b""), (ABORT, b"\0"), (OPEN, b""), (OPEN, b"\x04" + bytes(11))], ids=str
)
def test_a_bad_first_record_gets_no_reply_and_no_target(rig, first):
    server = rig("server")
    peer = server.call()
    peer.send(*first)
    assert peer.is_closed()
    server.listener.setblocking(False)
    with pytest.raises(BlockingIOError):
        server.listener.accept()


PROTOCOL_ERRORS = {
    "unknown type": [(7, b"")],
    "empty DATA": [(DATA, b"")],
    "END with a body": [(END, b"x")],
    "PING with a body": [(PING, b"x")],
    "ABORT without a reason": [(ABORT, b"")],
    "OPEN again": [(OPEN, b"\0")],
    "READY from a client": [(READY, b"")],
    "END twice": [(END, b""), (END, b"")],
    "DATA after END": [(END, b""), (DATA, b"x")],
    "DONE before any END": [(DONE, b"")],
    "DONE after one END": [(END, b""), (DONE, b"")],
}


def expect_abort(peer):
    assert peer.receive() == (ABORT, b"\0")
    assert peer.is_closed()


@pytest.mark.parametrize("records", PROTOCOL_ERRORS.values(), ids=PROTOCOL_ERRORS)
def test_a_protocol_error_aborts(rig, records):
    peer, application = rig("server").opened_as_client()
    peer.connection.sendall(b"".join(peer.seal(*record) for record in records))
    expect_abort(peer)
    with contextlib.suppress(ConnectionResetError):
        assert application.recv(1) == b"" and records[0] == (END, b"")


@pytest.mark.parametrize("size", [0, 16])
def test_a_short_frame_aborts(rig, size):
    peer, _ = rig("server").opened_as_client()
    peer.connection.sendall(bytes([0, size]) + bytes(size))
    expect_abort(peer)


@pytest.mark.parametrize("kinds", [[DATA], [END], [OPEN], [READY, READY]], ids=str)
def test_a_server_must_say_ready_first_and_once(rig, kinds):
    peer, _ = rig("client").opened_as_server()
    for kind in kinds:
        peer.send(kind, b"\0" if kind in (DATA, OPEN) else b"")
    expect_abort(peer)


def test_a_handshake_message_may_have_256_bytes_and_no_more(rig):
    server = rig("server")
    server.opened_as_client(bytes(256 - 48))
    for payload in bytes(257 - 48), b"\0":
        with pytest.raises((EOFError, ConnectionResetError)):
            server.call(payload)

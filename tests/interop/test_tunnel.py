"""gcmcryptd against an independent peer, in both roles and both modes."""

import contextlib
import time

import pytest
from noise_peer import ABORT, DATA, DONE, ECHO, END, HYBRID, OPEN, PING, READY
from tunnel_rig import both_modes, converse_across_a_rekey, expect_abort


@both_modes
def test_daemon_as_server(rig, mode):
    peer, application = rig("server", mode).opened_as_client()
    assert peer.their_payload == (300).to_bytes(2, "big")
    converse_across_a_rekey(peer, application)


@both_modes
def test_daemon_as_client(rig, mode):
    peer, application = rig("client", mode).opened_as_server()
    peer.send(READY)
    assert peer.their_payload == (300).to_bytes(2, "big") + bytes([HYBRID | ECHO])
    converse_across_a_rekey(peer, application)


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

"""A daemon whose application and peer are both the test."""

import io
import os
import socket

import pytest
import tomllib
from daemons import Daemon
from file_format import bech32, public_of
from noise_peer import ABORT, DATA, DONE, END, OPEN, PUBLIC, READY, REKEY_INTERVAL, SHARED, Peer
from sockets import PATIENCE, connect, in_background, listen, read_exactly

SHARED_KEY, DAEMON_KEY, PEER_KEY = (os.urandom(32) for _ in range(3))
SERVICE = "café"
both_modes = pytest.mark.parametrize("mode", [SHARED, PUBLIC], ids=["shared", "public"])


class Rig:
    """A daemon with one tunnel. The test is both its application and its peer."""

    def __init__(self, stack, directory, role, mode, more=""):
        self.stack, self.mode = stack, mode
        self.listener = stack.enter_context(listen("127.0.0.1:0"))
        self.listener.settimeout(PATIENCE)
        self.address = f"unix:{directory}/s"
        key = (
            bech32("GCM-SHARED-KEY-", SHARED_KEY) if mode == SHARED else bech32("GCM-SECRET-KEY-", DAEMON_KEY)
        )
        (directory / "key").write_text(key)
        own = f"127.0.0.1:{self.listener.getsockname()[1]}"
        # A relay exposes this address, and an agent has its target there.
        self.plain_address = f"unix:{directory}/p"
        table = {
            "relay": {"listen": self.address, "expose": self.plain_address},
            "agent": {"relay": own, "connect": self.plain_address},
        }.get(role, {"listen": self.address, "connect": own})
        table |= {"name": "t", "mode": role, "keys": ["key"], "service": SERVICE, "heartbeat": 300}
        if mode == PUBLIC:
            table["peers"] = [bech32("gcm", public_of(PEER_KEY))]
        self.daemon = Daemon(stack, f"{directory}/d", table | tomllib.loads(more), defaults={})
        stack.callback(self.check_survival)

    def check_survival(self):
        assert self.daemon.is_running()

    def accepted(self):
        connection = self.stack.enter_context(self.listener.accept()[0])
        connection.settimeout(PATIENCE)
        return connection

    def peer(self, connection):
        peer = Peer(connection, self.mode, SHARED_KEY if self.mode == SHARED else PEER_KEY, SERVICE)
        self.stack.callback(peer.close)
        return peer

    def server_key(self):
        return public_of(DAEMON_KEY) if self.mode == PUBLIC else None

    def call(self, payload=b"\0\0"):
        return self.peer(connect(self.address)).connect(self.server_key(), payload)

    def call_with(self, features, heartbeat=0):
        return self.peer(connect(self.address)).connect_with(features, self.server_key(), heartbeat)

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


def converse_across_a_rekey(peer, application):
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

    close_cleanly(peer, application)


def close_cleanly(peer, application):
    application.shutdown(socket.SHUT_WR)
    assert peer.receive() == (END, b"")
    peer.send(END)
    assert application.recv(1) == b""
    assert peer.receive() == (DONE, b"")
    peer.send(DONE)
    assert peer.is_closed()


def expect_abort(peer, reason=0):
    assert peer.receive() == (ABORT, bytes([reason]))
    assert peer.is_closed()

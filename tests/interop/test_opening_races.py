"""Resets, reloads and failovers that fall between two steps of a connection's opening."""

import contextlib
import subprocess
import time
from pathlib import Path

import pytest
from file_format import bech32
from noise_peer import ABORT, DATA, HYBRID, OPEN, REVERSE, SHARED, SPARES, STANDBY, Peer
from running_daemons import (
    ALICE_KEY,
    BOB_KEY,
    SERVER_KEY,
    SHARED_KEY,
    Daemon,
    Target,
    free_address,
    public,
    server_table,
    wait_until,
)
from sockets import connect, listen, read_exactly

APPLICATION_RESET, NOT_AUTHORISED = b"\2", b"\6"


def peer_on(stack, connection):
    return stack.enter_context(contextlib.closing(Peer(connection, SHARED, SHARED_KEY)))


def require_post_quantum(daemon):
    daemon.tunnels[0]["post_quantum"] = "require"
    daemon.reload()


def test_data_before_an_abort_reaches_a_target_that_is_yet_to_be_dialled(stack):
    target, port = Target(stack), free_address()
    Daemon(stack, "server", server_table(port, target))
    peer = peer_on(stack, connect(port))
    peer.connect()
    peer.connection.sendall(
        peer.seal(OPEN, b"\0") + peer.seal(DATA, b"line") + peer.seal(ABORT, APPLICATION_RESET)
    )
    connection = target.accept()
    assert read_exactly(connection, 4) == b"line"
    with pytest.raises(ConnectionResetError):
        connection.recv(1)


@pytest.mark.parametrize("features", [0, HYBRID])
def test_a_client_holds_a_handshake_under_way_to_a_new_requirement(stack, features):
    server, entrance = Target(stack), free_address()
    client = Daemon(
        stack, "client", {"name": "t", "mode": "client", "listen": entrance, "connect": server.address}
    )
    stack.enter_context(connect(entrance)).sendall(b"secret")
    peer = peer_on(stack, server.accept())
    require_post_quantum(client)
    peer.accept_with(features)
    if features:
        assert [peer.receive()[0], peer.receive()] == [OPEN, (DATA, b"secret")]
    else:
        assert peer.is_closed()


def test_an_agent_refuses_a_classical_spare_that_opens_after_a_new_requirement(stack):
    relay, target = Target(stack), Target(stack)
    table = {"name": "t", "mode": "agent", "relay": relay.address, "connect": target.address}
    agent = Daemon(stack, "agent", table)
    peer = peer_on(stack, relay.accept())
    peer.accept_with(SPARES | REVERSE)
    assert peer.receive()[0] == STANDBY
    require_post_quantum(agent)
    peer.connection.sendall(peer.seal(STANDBY) + peer.seal(OPEN, b"\0"))
    assert peer.receive() == (ABORT, NOT_AUTHORISED)


def test_a_waiting_application_gets_a_spare_once_a_slow_target_answers(stack):
    port, entrance, target = free_address(), free_address(), free_address()
    listener = stack.enter_context(listen(target, backlog=0))
    listener.settimeout(10)
    stack.enter_context(connect(target))  # fills the backlog
    # The agent can add no spare, and sends no PING in time.
    relay = {"name": "t", "mode": "relay", "listen": port, "expose": entrance, "max_connections_per_peer": 4}
    relay = Daemon(stack, "relay", relay | {"heartbeat": 60})
    Daemon(stack, "agent", {"name": "t", "mode": "agent", "relay": port, "connect": target, "heartbeat": 60})
    wait_until(lambda: relay.spares() == [4])
    stack.enter_context(connect(entrance)).sendall(b"1")
    time.sleep(1.3)  # now the relay suspects the agent
    stack.enter_context(connect(entrance)).sendall(b"2")
    listener.listen(16)
    _, *calls = (stack.enter_context(listener.accept()[0]) for _ in range(3))
    assert {read_exactly(call, 1) for call in calls} == {b"1", b"2"}


def test_metrics_credit_the_peer_that_carried_a_connection_after_a_failover(stack):
    Path("bob.key").touch(0o600)
    Path("bob.key").write_text(bech32("GCM-SECRET-KEY-", BOB_KEY))
    target = Target(stack)
    port, entrance, metrics, dead = (free_address() for _ in range(4))
    peers = [f"{public(ALICE_KEY)} alice", f"{public(BOB_KEY)} bob"]
    table = {
        "name": "t",
        "mode": "relay",
        "listen": port,
        "expose": entrance,
        "keys": ["server.key"],
        "peers": peers,
    }
    relay = Daemon(stack, "relay", table, settings={"metrics": metrics, "metrics_by_peer": True})
    for name, address in ("alice", dead), ("bob", target.address):
        keys = {"keys": [f"{name}.key"], "peers": [public(SERVER_KEY)]}
        Daemon(stack, name, {"name": "t", "mode": "agent", "relay": port, "connect": address, **keys})
    wait_until(lambda: relay.spares() == [8])
    for _ in range(2):
        application = stack.enter_context(connect(entrance))
        application.sendall(b"ask")
        target.accept().sendall(b"reply")
        assert read_exactly(application, 5) == b"reply"

    def by_peer():
        counters = ("gcmcrypt_peer_connections", "gcmcrypt_peer_bytes")
        lines = [line for line in relay.metrics() if line.startswith(counters)]
        assert not any("alice" in line for line in lines)
        return sorted(int(line.split()[-1]) for line in lines)

    wait_until(lambda: by_peer() == [2, 6, 10])


def test_an_upgrade_to_more_threads_than_can_run_is_refused(stack):
    target, port = Target(stack), free_address()
    server = Daemon(stack, "server", server_table(port, target), wrapper=("prlimit", "--nofile=256:256"))
    peer = peer_on(stack, connect(port))
    peer.connect()
    peer.send(OPEN, b"\0")
    connection = target.accept()
    with pytest.raises(subprocess.CalledProcessError):
        server.upgrade(threads=128)
    assert "cannot run 128 threads" in server.log()
    peer.send(DATA, b"alive")
    assert read_exactly(connection, 5) == b"alive"

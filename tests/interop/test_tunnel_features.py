"""HYBRID, STANDBY and REVERSE against the independent peer, in each role."""

import pytest
from daemons import Daemon, free_address, wait_until
from noise_peer import (
    ABORT,
    DATA,
    ECHO,
    END,
    HYBRID,
    KEY,
    OPEN,
    PING,
    PORTS,
    READY,
    REUSE,
    REVERSE,
    SHARED,
    SPARES,
    STANDBY,
    Peer,
    payload_of,
)
from running_daemons import SHARED_KEY, Target, server_table
from tunnel_rig import (
    PATIENCE,
    both_modes,
    close_cleanly,
    connect,
    converse_across_a_rekey,
    expect_abort,
    listen,
)

AGENT = HYBRID | SPARES | REVERSE
RETIRED, INCOMPATIBLE = 8, 9


def converse(peer, application):
    peer.send(DATA, b"there")
    assert application.recv(5) == b"there"
    application.sendall(b"back")
    assert peer.receive_data(4) == b"back"
    close_cleanly(peer, application)


def spare_at(server, features=HYBRID | SPARES, heartbeat=0):
    peer = server.call_with(features, heartbeat)
    assert peer.their_features() == features
    peer.send(STANDBY)
    assert peer.receive() == (STANDBY, b"")
    return peer


def spare_from(client, features, heartbeat=0):
    peer = client.peer(client.accepted()).accept_with(features, heartbeat)
    assert peer.their_features() == features | ECHO | REUSE | (PORTS if features & REVERSE else 0)
    assert peer.receive() == (STANDBY, b"")
    return peer


def has_no_caller(rig):
    rig.listener.setblocking(False)
    with pytest.raises(BlockingIOError):
        rig.listener.accept()


@both_modes
def test_hybrid_at_a_server(rig, mode):
    server = rig("server", mode)
    peer = server.call_with(HYBRID)
    assert len(peer.their_payload) == 3 + 1184
    assert server.call_with(HYBRID).their_payload != peer.their_payload, "a key pair for each connection"
    peer.send(OPEN, b"\0")
    assert peer.receive() == (READY, b"")
    (converse_across_a_rekey if mode == SHARED else converse)(peer, server.accepted())


@both_modes
def test_hybrid_at_a_client(rig, mode):
    client = rig("client", mode)
    with connect(client.address) as application:
        peer = client.peer(client.accepted()).accept_with(HYBRID)
        assert peer.receive() == (OPEN, b"\0")
        peer.send(READY)
        converse(peer, application)


def test_a_server_agrees_to_what_it_knows_and_leaves_out_a_zero(rig):
    server = rig("server")
    known = HYBRID | SPARES | ECHO | REUSE
    for offered, agreed in (0xFF, known), (REVERSE, 0), (0xF0, 0), (SPARES, SPARES):
        assert server.call(payload_of(0, offered)).their_payload[:3] == payload_of(300, agreed)
    assert rig("relay").call(payload_of(0, REVERSE)).their_payload == payload_of(300, 0)


def test_with_post_quantum_off_hybrid_is_neither_offered_nor_agreed(rig):
    assert rig("server", more='post_quantum = "off"').call_with(HYBRID).their_payload == payload_of(300, 0)
    peer, _ = rig("client", more='post_quantum = "off"').opened_as_server()
    assert peer.their_payload == payload_of(300, ECHO)


def test_an_end_that_requires_hybrid_closes_in_silence(rig):
    with pytest.raises(EOFError):
        rig("server", more='post_quantum = "require"').call()
    client = rig("client", more='post_quantum = "require"')
    with connect(client.address):
        assert client.peer(client.accepted()).accept().is_closed()


BAD_STARTS = {
    "OPEN without KEY": (HYBRID, [(OPEN, b"\0")]),
    "a short KEY": (HYBRID, [(KEY, bytes(1087)), (OPEN, b"\0")]),
    "OPEN under Noise's key": (HYBRID, [(KEY, bytes(1088)), (OPEN, b"\0")]),
    "KEY without HYBRID": (0, [(KEY, bytes(1088)), (OPEN, b"\0")]),
    "STANDBY that was not agreed": (0, [(STANDBY, b"")]),
    "STANDBY with a body": (SPARES, [(STANDBY, b"x")]),
}


@pytest.mark.parametrize(("features", "records"), BAD_STARTS.values(), ids=BAD_STARTS)
def test_a_bad_start_gets_no_reply_and_no_target(rig, features, records):
    server = rig("server")
    peer = server.call(payload_of(0, features))
    peer.connection.sendall(b"".join(peer.seal(*record) for record in records))
    assert peer.is_closed()
    has_no_caller(server)


BAD_ANSWERS = {
    "a feature that was not offered": payload_of(0, SPARES),
    "an unknown feature": payload_of(0, 0x80),
    "no ML-KEM key": payload_of(0, HYBRID),
    "a short key": payload_of(0, HYBRID) + bytes(1183),
    "a key that is not reduced": payload_of(0, HYBRID) + b"\xff" * 1184,
    "2,049 bytes": payload_of(0, HYBRID).ljust(2049 - 48, b"\0"),
}


@pytest.mark.parametrize("payload", BAD_ANSWERS.values(), ids=BAD_ANSWERS)
def test_a_bad_answer_gets_no_record(rig, payload):
    client = rig("client")
    with connect(client.address):
        assert client.peer(client.accepted()).accept(payload).is_closed()


def test_an_answer_may_have_2048_bytes(rig):
    client = rig("client")
    with connect(client.address):
        peer = client.peer(client.accepted()).accept(payload_of(0, HYBRID).ljust(2048 - 48, b"\0"))
        assert peer.receive()[0] == KEY


@both_modes
def test_a_spare_at_a_server(rig, mode):
    server = rig("server", mode)
    peer = spare_at(server, heartbeat=1)
    assert peer.receive() == (PING, b"")
    has_no_caller(server)
    server.listener.settimeout(PATIENCE)
    peer = spare_at(server)
    peer.connection.sendall(peer.seal(PING) + peer.seal(OPEN, b"\0"))
    assert peer.receive() == (READY, b"")
    converse(peer, server.accepted())


@both_modes
def test_a_spare_from_a_client(rig, mode):
    client = rig("client", mode, "spare_connections = 1")
    peer = spare_from(client, HYBRID | SPARES, heartbeat=1)
    peer.send(STANDBY)
    assert peer.receive() == (PING, b"")
    with connect(client.address) as application:
        application.sendall(b"early")
        while (record := peer.receive()) == (PING, b""):
            pass
        assert [record, peer.receive()] == [(OPEN, b"\0"), (DATA, b"early")]
        peer.send(READY)
        converse(peer, application)


def test_a_retirement_that_crosses_open_is_retried(rig):
    client = rig("client", more="spare_connections = 1")
    first = spare_from(client, HYBRID | SPARES, heartbeat=1)
    first.send(STANDBY)
    assert first.receive() == (PING, b"")
    with connect(client.address) as application:
        application.sendall(b"request")
        while first.receive() != (DATA, b"request"):
            pass
        first.send(ABORT, bytes([RETIRED]))
        # One of these is the spare's replacement.
        for _ in range(2):
            peer = client.peer(client.accepted()).accept_with(HYBRID | SPARES)
            if peer.receive() == (OPEN, b"\0"):
                break
        assert peer.receive() == (DATA, b"request")
        peer.send(READY)
        converse(peer, application)


def test_a_client_does_without_spares_while_its_server_keeps_none(stack):
    address, entrance, target = free_address(), free_address(), Target(stack)
    refusals = 'gcmcrypt_handshake_failures_total{tunnel="t",reason="no_standby"} 2'
    with listen(address) as listener:
        listener.settimeout(PATIENCE)

        def answer():
            peer = Peer(listener.accept()[0], SHARED, SHARED_KEY)
            stack.callback(peer.close)
            return peer.accept()

        table = {
            "name": "t",
            "mode": "client",
            "listen": entrance,
            "connect": address,
            "spare_connections": 2,
        }
        client = Daemon(stack, "client", table, settings={"metrics": free_address()})
        assert answer().is_closed() and answer().is_closed()
        wait_until(lambda: refusals in client.metrics())
        with connect(entrance) as application:
            peer = answer()
            assert peer.receive()[0] == OPEN
            peer.send(READY)
            converse(peer, application)
        assert refusals in client.metrics()

    server = Daemon(stack, "server", server_table(address, target))
    stack.enter_context(connect(entrance)).sendall(b"x")
    assert target.accept().recv(1) == b"x"
    wait_until(lambda: server.spares() == [2])


def test_a_client_closes_a_spare_that_is_not_agreed(rig):
    client = rig("client", more="spare_connections = 1")
    assert client.peer(client.accepted()).accept().is_closed()


@pytest.mark.parametrize(
    "record",
    [(DATA, b"x"), (END, b""), (READY, b""), (STANDBY, b""), (KEY, bytes(1088))],
    ids=lambda r: str(r[0]),
)
def test_a_spare_carries_nothing_before_open(rig, record):
    peer = spare_at(rig("server"))
    peer.send(*record)
    expect_abort(peer)


def test_nothing_may_follow_standby_before_the_answer(rig):
    server = rig("server")
    peer = server.call_with(SPARES)
    peer.connection.sendall(peer.seal(STANDBY) + peer.seal(OPEN, b"\0"))
    expect_abort(peer)
    has_no_caller(server)

    client = rig("client", more="spare_connections = 1")
    peer = spare_from(client, HYBRID | SPARES)
    peer.send(PING)
    assert peer.is_closed()


@both_modes
def test_the_peer_as_an_agent(rig, mode):
    relay = rig("relay", mode)
    peer = spare_at(relay, AGENT)
    with connect(relay.plain_address) as application:
        assert peer.receive() == (OPEN, b"\0")
        peer.send(READY)
        converse(peer, application)


@both_modes
def test_the_peer_as_a_relay(rig, mode):
    agent = rig("agent", mode, "spare_connections = 1")
    with listen(agent.plain_address) as target:
        peer = spare_from(agent, AGENT)
        peer.send(STANDBY)
        peer.send(OPEN, b"\0")
        assert peer.receive() == (READY, b"")
        with target.accept()[0] as application:
            converse(peer, application)


def test_a_relay_serves_only_agents_and_takes_no_open_from_them(rig):
    relay = rig("relay")
    for features, record in (0, (OPEN, b"\0")), (HYBRID | SPARES, (STANDBY, b"")):
        peer = relay.call_with(features)
        peer.send(*record)
        expect_abort(peer, INCOMPATIBLE)
    peer = relay.call_with(AGENT)
    peer.send(OPEN, b"\0")
    assert peer.is_closed()
    peer = spare_at(relay, AGENT)
    peer.send(OPEN, b"\0")
    expect_abort(peer)


@pytest.mark.parametrize("features", [0, SPARES, REVERSE])
def test_an_agent_sends_no_record_unless_reverse_is_agreed(rig, features):
    agent = rig("agent", more="spare_connections = 1")
    assert agent.peer(agent.accepted()).accept_with(features).is_closed()

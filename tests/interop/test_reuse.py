"""REUSE against the independent peer in each role, and between two daemons."""

import os
import socket

import pytest
from daemons import Daemon, free_address, wait_until
from noise_peer import (
    ABORT,
    ACK,
    DATA,
    DONE,
    ECHO,
    END,
    HYBRID,
    OPEN,
    PING,
    PONG,
    READY,
    REKEY_INTERVAL,
    REUSE,
    SPARES,
    payload_of,
)
from resumable_flow import Aborted, Flow, next_record, numbers
from resume_rig import POST_QUANTUM, Tunnel
from running_daemons import ALICE_KEY, BOB_KEY, SERVER_KEY, Target, public, server_table
from sockets import connect, read_exactly, reset

RETIRED = 8
each_role = pytest.mark.parametrize("role", ["client", "server", "agent", "relay"])


def start(stack, role, features=HYBRID | ECHO):
    """A daemon, and a spare of it that both ends would reuse."""
    tunnel = Tunnel(stack, role, **({"spare_connections": 1} if role == "client" else {}))
    link = tunnel.link(features | REUSE, spare=True)
    await_spare(tunnel)
    return tunnel, link


def await_spare(tunnel):
    wait_until(lambda: tunnel.status()["spares"] == 1)


def open_flow(tunnel, link):
    """Returns the socket of the daemon's application or target."""
    if tunnel.opens:
        application = tunnel.call()
        assert next_record(link)[0] == OPEN
        link.send(READY)
        return application
    link.send(OPEN, b"\0")
    assert next_record(link) == (READY, b"")
    return tunnel.target.accept()


def converse_until_done(link, application):
    """All of a flow but this end's DONE."""
    there, back = os.urandom(100), os.urandom(100)
    link.send(DATA, there)
    link.send(END)
    application.sendall(back)
    application.shutdown(socket.SHUT_WR)
    assert [next_record(link) for _ in range(3)] == [(DATA, back), (END, b""), (DONE, b"")]
    assert (read_exactly(application, len(there)), application.recv(1)) == (there, b"")


def carry(tunnel, link):
    converse_until_done(link, open_flow(tunnel, link))
    link.send(DONE)
    await_spare(tunnel)


def abort_reason(link):
    with pytest.raises(Aborted) as aborted:
        next_record(link)
    return aborted.value.reason


@each_role
def test_one_link_carries_flow_after_flow(stack, role):
    tunnel, link = start(stack, role)
    for _ in range(5):
        carry(tunnel, link)
    assert tunnel.clean_ends(5) == [True] * 5
    assert len(set(tunnel.logged("id"))) == 5
    assert tunnel.logged("sent") == tunnel.logged("received") == ["100"] * 5


@each_role
def test_one_link_carries_flows_that_could_resume(stack, role):
    tunnel, link = start(stack, role, POST_QUANTUM)
    secrets = set()
    for _ in range(3):
        application = tunnel.call() if tunnel.opens else None
        flow = Flow.answer(link) if tunnel.opens else Flow.open(link)
        application = application or tunnel.target.accept()
        there, back = os.urandom(1000), os.urandom(1000)
        application.sendall(back)
        application.shutdown(socket.SHUT_WR)
        flow.write(there)
        flow.is_ending = True
        flow.run_until(lambda flow=flow: flow.has_done and flow.is_done_acknowledged())
        assert (flow.input, read_exactly(application, 1000), application.recv(1)) == (back, there, b"")
        secrets.add(flow.secret)
        await_spare(tunnel)
    assert len(secrets) == 3
    assert tunnel.clean_ends(3) == [True] * 3
    link.send(ACK, numbers(*flow.told))
    assert abort_reason(link) == 0


@pytest.mark.parametrize("role", ["server", "agent"])
def test_the_next_flow_may_come_in_one_write_with_done(stack, role):
    tunnel, link = start(stack, role)
    converse_until_done(link, open_flow(tunnel, link))
    request = os.urandom(65518)
    records = [(DONE, b""), (OPEN, b"\0"), (DATA, request), (DATA, request)]
    link.connection.sendall(b"".join(link.seal(*record) for record in records))
    assert next_record(link) == (READY, b"")
    assert read_exactly(tunnel.target.accept(), 2 * len(request)) == 2 * request


def test_a_done_that_is_the_last_record_before_a_rekey_brings_both(stack):
    tunnel, link = start(stack, "server")
    target = open_flow(tunnel, link)
    link.connection.sendall(b"".join(link.seal(PING) for _ in range(REKEY_INTERVAL - 3 - link.sent)))
    converse_until_done(link, target)
    link.send(DONE)
    assert link.sent == REKEY_INTERVAL
    carry(tunnel, link)


@each_role
def test_the_key_from_before_done_is_refused(stack, role):
    tunnel, link = start(stack, role)
    converse_until_done(link, open_flow(tunnel, link))
    link.reuses = False
    link.send(DONE)
    link.send(PING)
    assert abort_reason(link) == 0
    assert tunnel.clean_ends(1) == [True]


@each_role
def test_an_end_answers_pings_after_its_done_and_aborts_as_retired(stack, role):
    tunnel, link = start(stack, role)
    converse_until_done(link, open_flow(tunnel, link))
    link.send(PING, b"echo")
    assert link.receive() == (PONG, b"echo")
    link.send(DATA, b"after END")
    assert link.receive() == (ABORT, bytes([RETIRED]))
    assert link.is_closed()


def test_it_is_offered_only_with_spares_and_agreed_only_with_standby(rig):
    server = rig("server")
    assert server.call(payload_of(0, REUSE)).their_features() == 0
    assert server.call(payload_of(0, SPARES | REUSE)).their_features() == SPARES | REUSE
    peer, _ = rig("client").opened_as_server()
    assert not peer.their_features() & REUSE


@each_role
def test_a_wire_is_retired_if_a_reload_has_changed_its_terms(stack, role):
    tunnel, link = start(stack, role)
    application = open_flow(tunnel, link)
    tunnel.daemon.reload()
    converse_until_done(link, application)
    link.send(DONE)
    await_spare(tunnel)

    converse_until_done(link, open_flow(tunnel, link))
    tunnel.daemon.tunnels[0]["idle_timeout"] = 1000
    tunnel.daemon.reload()
    link.connection.sendall(link.seal(DONE) + (b"" if tunnel.opens else link.seal(OPEN, b"\0")))
    assert abort_reason(link) == RETIRED
    assert tunnel.clean_ends(2) == [True, True]


@pytest.mark.parametrize("key", ["listen", "accept_proxy_from"])
def test_a_wire_is_retired_if_a_reload_has_changed_who_may_come_in(stack, key):
    tunnel, link = start(stack, "server")
    converse_until_done(link, open_flow(tunnel, link))
    link.send(DONE)
    await_spare(tunnel)
    tunnel.daemon.tunnels[0][key] = free_address() if key == "listen" else ["192.0.2.0/24"]
    tunnel.daemon.reload()
    assert abort_reason(link) == RETIRED


@each_role
def test_an_upgrade_between_the_two_dones_keeps_the_keys(stack, role):
    tunnel, link = start(stack, role)
    converse_until_done(link, open_flow(tunnel, link))
    tunnel.daemon.upgrade()
    link.send(DONE)
    assert abort_reason(link) == RETIRED
    assert tunnel.clean_ends(1) == [True]


class Pair:
    """A client with spares and its server, or an agent and its relay."""

    def __init__(self, stack, is_reversed=False, far=None, near=None):
        self.target, self.entrance, self.port = Target(stack), free_address(), free_address()
        own = {"name": "t", "keys": ["server.key"], "peers": [public(ALICE_KEY)], "listen": self.port}
        other = {"name": "t", "keys": ["alice.key"], "peers": [public(SERVER_KEY)], "spare_connections": 1}
        if is_reversed:
            own |= {"mode": "relay", "expose": self.entrance}
            other |= {"mode": "agent", "relay": self.port, "connect": self.target.address}
        else:
            own |= {"mode": "server", "connect": self.target.address}
            other |= {"mode": "client", "listen": self.entrance, "connect": self.port}
        self.far = Daemon(stack, "far", own | (far or {}), settings={"metrics": free_address()})
        self.near = Daemon(stack, "near", other | (near or {}))
        wait_until(lambda: self.far.spares() == self.near.spares() == [1])

    def open(self):
        caller = connect(self.entrance)
        return caller, self.target.accept()

    def wires(self):
        """How many handshakes there have been."""
        (line,) = (line for line in self.far.metrics() if "handshake_duration_seconds_count" in line)
        return int(line.split()[-1])


def close(caller, target):
    with caller, target:
        for sender, receiver in (caller, target), (target, caller):
            data = os.urandom(50)
            sender.sendall(data)
            sender.shutdown(socket.SHUT_WR)
            assert (read_exactly(receiver, 50), receiver.recv(1)) == (data, b"")


def test_a_busy_tunnel_makes_few_wires(stack):
    pair = Pair(stack)
    for _ in range(200):
        close(*pair.open())
    assert pair.wires() <= 10


@pytest.mark.parametrize("is_reversed", [False, True])
def test_each_flow_has_its_own_proxy_header_and_the_target_of_its_time(stack, is_reversed):
    answerer = {"proxy_protocol": "open"}
    pair = Pair(stack, is_reversed, **{"near" if is_reversed else "far": answerer})
    daemon = pair.near if is_reversed else pair.far
    for _ in range(4):
        pair.target = Target(stack)
        daemon.tunnels[0]["connect"] = pair.target.address
        daemon.reload()
        caller, target = pair.open()
        assert int.from_bytes(read_exactly(target, 28)[24:26]) == caller.getsockname()[1]
        close(caller, target)


def test_after_a_resume_the_next_flows_proxy_header_names_the_new_wire(stack):
    server = Tunnel(stack, "server", proxy_protocol="peer")
    flow = Flow.open(server.link(POST_QUANTUM | REUSE, spare=True))
    target = server.target.accept()
    flow.cut()
    link = server.link(POST_QUANTUM | REUSE, spare=True)
    flow.resume(link)
    target.shutdown(socket.SHUT_WR)
    flow.is_ending = True
    flow.run_until(lambda: flow.has_done and flow.is_done_acknowledged())
    await_spare(server)
    Flow.open(link)
    header = read_exactly(server.target.accept(), 28)
    assert int.from_bytes(header[24:26]) == link.connection.getsockname()[1]


def test_an_aborted_flow_ends_its_wire(stack):
    pair = Pair(stack)
    for _ in range(10):
        caller, target = pair.open()
        reset(caller)
        with pytest.raises(ConnectionResetError):
            target.recv(1)
    assert pair.wires() >= 10


@pytest.mark.parametrize("is_reversed", [False, True])
def test_revocation_takes_the_wires_that_came_back(stack, is_reversed):
    pair = Pair(stack, is_reversed, far={"connect_timeout": 1})
    for flow in [pair.open() for _ in range(5)]:
        close(*flow)
    wait_until(lambda: pair.far.spares()[0] >= 5)
    pair.far.tunnels[0]["peers"] = [public(BOB_KEY)]
    pair.far.reload()
    assert pair.far.spares() == [0]
    with pytest.raises(ConnectionResetError), connect(pair.entrance) as caller:
        caller.recv(1)


def test_wires_come_back_only_within_a_limit_that_has_been_lowered(stack):
    pair = Pair(stack)
    flows = [pair.open() for _ in range(6)]
    pair.far.tunnels[0]["max_connections"] = 2
    pair.far.reload()
    for flow in flows:
        close(*flow)
    wait_until(lambda: pair.far.holds() == pair.near.holds() == 0)
    assert pair.far.spares()[0] <= 2


def test_a_surplus_gives_its_place_to_a_spare_for_another_server(stack):
    pair = Pair(stack, near={"max_connections": 4})
    for flow in [pair.open() for _ in range(4)]:
        close(*flow)
    wait_until(lambda: pair.near.spares() == [4])
    address = free_address()
    keys = {"keys": ["server.key"], "peers": [public(ALICE_KEY)]}
    other = Daemon(stack, "other", server_table(address, pair.target, **keys))
    pair.near.tunnels[0]["connect"] = [pair.port, address]
    pair.near.reload()
    wait_until(lambda: other.spares() == [1])
    assert pair.near.spares()[0] >= 3, "it had to wait for the surplus to be retired"


def test_a_surplus_gives_its_descriptors_to_another_tunnel(stack):
    target, port, entrances = Target(stack), free_address(), [free_address(), free_address()]
    Daemon(stack, "server", server_table(port, target))
    tables = [
        {"name": f"t{i}", "mode": "client", "listen": entrance, "connect": port, "spare_connections": 1}
        for i, entrance in enumerate(entrances)
    ]
    client = Daemon(stack, "client", *tables, wrapper=["prlimit", "--nofile=150"])
    for entrance in entrances:
        flows = [(connect(entrance), target.accept()) for _ in range(32)]
        for flow in flows:
            close(*flow)
        wait_until(lambda: client.holds() == 0)
    assert client.spares()[1] >= 32 > client.spares()[0]

"""A relay's SOCKS port and an agent's ports, against the independent peer and with real agents."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from daemons import Daemon, free_address, previous_release, wait_until
from file_format import bech32
from noise_peer import ABORT, DATA, END, OPEN, PORTS, PUBLIC, READY, REVERSE, SPARES, STANDBY, Peer
from running_daemons import ALICE_KEY, BOB_KEY, SERVER_KEY, Target, public, public_of
from sockets import connect, read_exactly, socks_reply, socks_request
from tunnel_rig import expect_abort

SUCCEEDED, FAILED, NOT_ALLOWED, OFFLINE, UNKNOWN, REFUSED, EXPIRED, BAD_COMMAND, BAD_ADDRESS = range(9)
TARGET_UNREACHABLE, RETIRED, PORT_REFUSED = 1, 8, 11
AGENT = SPARES | REVERSE
GREETING = b"\5\1\0"


class Fleet:
    """A relay that lists alice and bob."""

    def __init__(self, stack, **more):
        self.stack, self.port, self.socks = stack, free_address(), free_address()
        Path("bob.key").touch(0o600)
        Path("bob.key").write_text(bech32("GCM-SECRET-KEY-", BOB_KEY))
        self.list(alice=ALICE_KEY, bob=BOB_KEY)
        table = {"name": "fleet", "mode": "relay", "listen": self.port, "socks": self.socks}
        table |= {"keys": ["server.key"], "peers_file": "peers"}
        settings = {"metrics": free_address(), "metrics_by_peer": True, "log_format": "json"}
        self.relay = Daemon(stack, "relay", table | more, settings=settings)

    def list(self, **keys):
        Path("peers").write_text("".join(f"{public(key)} {name}\n" for name, key in keys.items()))

    def agent(self, name, program="gcmcryptd", **more):
        table = {"name": "t", "mode": "agent", "relay": self.port, "keys": [f"{name}.key"]}
        agent = Daemon(self.stack, name, table | {"peers": [public(SERVER_KEY)]} | more, program=program)
        wait_until(lambda: self.peer(name)["spares"] == more.get("spare_connections", 4))
        return agent

    def spare(self, features=AGENT | PORTS):
        """One of alice's, played by the independent peer."""
        peer = Peer(connect(self.port), PUBLIC, ALICE_KEY).connect_with(features, public_of(SERVER_KEY))
        self.stack.callback(peer.close)
        assert peer.their_features() == features
        peer.send(STANDBY)
        assert peer.receive() == (STANDBY, b"")
        wait_until(lambda: self.peer("alice")["online"])
        return peer

    def peer(self, name):
        return next(
            p for p in json.loads(self.relay.control("peers", "--json"))["peers"] if p["name"] == name
        )

    def send(self, data):
        application = self.stack.enter_context(connect(self.socks))
        application.sendall(data)
        return application

    def ask(self, host, port=22):
        return self.send(socks_request(host, port))

    def reach(self, host, target, port=22):
        application = self.ask(host, port)
        assert socks_reply(application) == SUCCEEDED
        return converse(application, target.accept())

    def refusal(self, host, port=22):
        application = self.ask(host, port)
        reply = socks_reply(application)
        assert application.recv(1) == b""
        return reply

    def comings_and_goings(self):
        lines = map(json.loads, self.relay.log().splitlines())
        return [(line["peer"], line["online"]) for line in lines if "online" in line]


def converse(application, served):
    for source, sink in (served, application), (application, served):
        source.sendall(b"hello")
        assert read_exactly(sink, 5) == b"hello"
    return application, served


def has_nothing(connection):
    connection.settimeout(0.2)
    with pytest.raises(TimeoutError):
        connection.accept() if connection.getsockopt(
            socket.SOL_SOCKET, socket.SO_ACCEPTCONN
        ) else connection.recv(1)
    connection.settimeout(60)


def port_in(record):
    """Of an OPEN from an IPv4 caller."""
    kind, body = record
    assert (kind, body[0]) == (OPEN, 4)
    return int.from_bytes(body[13:], "big") if body[13:] else None


@pytest.mark.parametrize(("features", "port"), [(AGENT | PORTS, 8443), (AGENT, None)])
def test_the_peer_as_a_device(stack, features, port):
    fleet = Fleet(stack)
    peer = fleet.spare(features)
    application = fleet.send(socks_request("alice", 8443) + b"early")
    assert port_in(peer.receive()) == port
    assert peer.receive_data(5) == b"early"
    assert read_exactly(application, 2) == b"\5\0"
    has_nothing(application)
    peer.connection.sendall(peer.seal(READY) + peer.seal(DATA, b"banner") + peer.seal(END))
    assert application.makefile("rb").read() == b"\5\0\0\1" + bytes(6) + b"banner"


@pytest.mark.parametrize(
    ("reason", "reply"), [(PORT_REFUSED, NOT_ALLOWED), (TARGET_UNREACHABLE, REFUSED), (0, FAILED)]
)
def test_a_refusal_is_passed_on_and_goes_to_no_other_device(stack, reason, reply):
    fleet, bobs = Fleet(stack), Target(stack)
    fleet.agent("bob", connect=bobs.address)
    peer = fleet.spare()
    application = fleet.ask("alice")
    assert port_in(peer.receive()) == 22
    peer.send(ABORT, bytes([reason]))
    assert socks_reply(application) == reply
    has_nothing(bobs.listener)


def test_a_request_that_crosses_a_retirement_waits_for_that_device(stack):
    fleet, bobs = Fleet(stack), Target(stack)
    fleet.agent("bob", connect=bobs.address)
    first = fleet.spare()
    application = fleet.ask("alice")
    assert port_in(first.receive()) == 22
    first.send(ABORT, bytes([RETIRED]))
    has_nothing(bobs.listener)
    second = fleet.spare()
    assert port_in(second.receive()) == 22
    second.send(READY)
    assert socks_reply(application) == SUCCEEDED


def test_the_peer_as_a_relay(stack):
    relay, ssh, web = (Target(stack) for _ in range(3))
    table = {"name": "t", "mode": "agent", "relay": relay.address, "spare_connections": 1}
    table |= {
        "keys": ["alice.key"],
        "peers": [public(SERVER_KEY)],
        "ports": {22: ssh.address, 80: web.address},
    }
    agent = Daemon(stack, "agent", table)

    def opened(body, features=AGENT | PORTS):
        peer = Peer(relay.accept(), PUBLIC, SERVER_KEY).accept_with(features)
        stack.callback(peer.close)
        assert peer.their_features() & PORTS
        assert peer.receive() == (STANDBY, b"")
        peer.send(STANDBY)
        peer.send(OPEN, body)
        return peer

    for body, target in (
        (b"\0\0\x16", ssh),
        (b"\4" + bytes(12) + b"\0\x50more", web),
        (b"\6" + bytes(36) + b"\0\x16", ssh),
    ):
        assert opened(body).receive() == (READY, b"")
        target.accept()
    for body in b"\0\0\x17", b"\0\x16\0", b"\0", b"\0\x16", b"\0\0\0", b"\7\0\x16":
        expect_abort(opened(body), PORT_REFUSED)
    for _ in range(2):
        expect_abort(opened(b"\0\0\x16", AGENT), TARGET_UNREACHABLE)
    assert agent.log().count("too old to ask for a port") == 1
    has_nothing(ssh.listener)
    has_nothing(web.listener)


def test_a_name_and_a_port_lead_to_one_target_only(stack):
    exposed, dead = free_address(), free_address()
    fleet = Fleet(stack, expose=exposed)
    ssh, web, default, bobs = (Target(stack) for _ in range(4))
    assert fleet.refusal("alice") == OFFLINE
    fleet.agent("alice", ports={22: ssh.address, 80: [dead, web.address], 81: dead}, connect=default.address)
    converse(stack.enter_context(connect(exposed)), default.accept())
    fleet.agent("bob", connect=bobs.address)
    for host in "alice", "ALICE", "Alice.Fleet":
        fleet.reach(host, ssh)
    fleet.reach("alice", web, 80)
    fleet.reach("bob", bobs, 12345)
    for port, reply in (23, NOT_ALLOWED), (0, NOT_ALLOWED), (81, REFUSED):
        assert fleet.refusal("alice", port) == reply

    own_port = int(ssh.address.split(":")[1])
    for host in (
        "",
        "alic",
        "alice.",
        "alice\0",
        "alice.fleet.fleet",
        ".fleet",
        "localhost",
        "127.0.0.1",
        "\n\x1b[2J",
    ):
        assert fleet.refusal(host, own_port) == UNKNOWN
    for request, reply in (
        (b"\5\1\0\1\x7f\0\0\1" + own_port.to_bytes(2, "big"), BAD_ADDRESS),
        (b"\5\1\0\4" + bytes(15) + b"\1\0\x16", BAD_ADDRESS),
        (b"\5\1\0\x09\0", BAD_ADDRESS),
        (b"\5\2\0\3\5alice\0\x16", BAD_COMMAND),
        (b"\5\3\0\3\5alice\0\x16", BAD_COMMAND),
    ):
        assert socks_reply(fleet.send(GREETING + request)) == reply
    assert fleet.send(b"\5\1\2").makefile("rb").read() == b"\5\xff"
    with pytest.raises(ConnectionResetError):
        fleet.send(b"GET / HTTP/1.0\r\n\r\n").recv(1)
    for target in ssh, web, default, bobs:
        has_nothing(target.listener)


def test_expose_passes_over_an_agent_that_has_only_ports(stack):
    exposed = free_address()
    fleet, ssh, bobs = Fleet(stack, expose=exposed), Target(stack), Target(stack)
    fleet.agent("alice", ports={22: ssh.address})
    fleet.agent("bob", connect=bobs.address)
    for _ in range(3):
        converse(stack.enter_context(connect(exposed)), bobs.accept())
    has_nothing(ssh.listener)


def test_names_follow_the_list_and_one_that_is_shared_reaches_nobody(stack):
    fleet, alices, bobs = Fleet(stack), Target(stack), Target(stack)
    fleet.agent("alice", connect=alices.address)
    fleet.agent("bob", connect=bobs.address)
    held = fleet.reach("alice", alices)
    for names, shared in (["till", "TILL"], "till"), (["till", "till.fleet"], "till.fleet"):
        fleet.list(**dict(zip(names, [ALICE_KEY, BOB_KEY], strict=True)))
        assert f"several keys go by the name {shared}," in fleet.relay.reload()
        assert fleet.refusal(shared) == UNKNOWN
    fleet.list(alice=ALICE_KEY, bob=BOB_KEY, BOB=ALICE_KEY)
    fleet.relay.reload()
    assert fleet.refusal("bob") == UNKNOWN

    fleet.list(**{"alice": BOB_KEY, "": ALICE_KEY})
    fleet.relay.reload()
    fleet.reach("alice", bobs)
    fleet.reach(public(ALICE_KEY), alices)
    converse(*held)
    admit = fleet.relay.command("admit", "fleet", "Alice.fleet", public(SERVER_KEY))
    assert "is taken" in subprocess.run(admit, capture_output=True, text=True).stderr


def test_an_agent_of_the_previous_release_is_reached_by_name(stack):
    if not (old := previous_release()):
        pytest.skip("the previous release is not in this checkout's history")
    fleet, target = Fleet(stack), Target(stack)
    fleet.agent("alice", program=old / "gcmcryptd", connect=target.address)
    fleet.reach("alice", target, 22)
    fleet.reach("alice", target, 443)


@pytest.mark.parametrize("limit", [{"max_handshakes": 8}, {"max_connections": 8}], ids=str)
def test_clients_that_stall_give_way(stack, limit):
    fleet, target = Fleet(stack, **limit), Target(stack)
    fleet.agent("alice", connect=target.address, spare_connections=1)
    held = fleet.reach("alice", target)
    stalled = [fleet.send(GREETING[: number % 4]) for number in range(40)]
    fleet.reach("alice", target)
    converse(*held)
    with pytest.raises(ConnectionResetError):
        stalled[0].recv(1)
    wait_until(lambda: fleet.relay.holds() <= 10)


def test_a_request_has_a_deadline_and_so_has_the_wait_for_a_spare(stack):
    fleet, target = Fleet(stack, max_connections_per_peer=1), Target(stack)
    fleet.agent("alice", connect=target.address, spare_connections=1)
    fleet.relay.tunnels[0] |= {"handshake_timeout": 1, "connect_timeout": 1}
    fleet.relay.reload()
    stalled = fleet.send(b"\5")
    held = fleet.reach("alice", target)
    assert fleet.refusal("alice") == EXPIRED
    with pytest.raises(ConnectionResetError):
        stalled.recv(1)
    converse(*held)


def test_a_waiting_request_is_told_when_its_device_goes(stack):
    fleet = Fleet(stack)
    peer = fleet.spare()
    first = fleet.ask("alice")
    assert port_in(peer.receive()) == 22
    second = fleet.ask("alice")
    peer.close()
    assert (socks_reply(first), socks_reply(second)) == (FAILED, OFFLINE)


def test_a_request_survives_an_upgrade_at_every_stage(stack):
    fleet, target = Fleet(stack), Target(stack)
    bob = fleet.agent("bob", ports={22: target.address})
    streaming = fleet.reach("bob", target)
    request = socks_request("bob", 22)
    unfinished = {size: fleet.send(request[:size]) for size in range(len(request))}
    opening = []
    for _ in range(2):
        peer = fleet.spare()
        opening.append((peer, fleet.ask("alice")))
        assert port_in(peer.receive()) == 22
    waiting = fleet.ask("alice", 80)
    wait_until(lambda: fleet.relay.holds() == len(request) + 4)

    for daemon in fleet.relay, bob, fleet.relay:
        assert "aborted 0 connections" in daemon.upgrade()
    for size, application in unfinished.items():
        application.sendall(request[size:])
        assert socks_reply(application) == SUCCEEDED
        converse(application, target.accept())
    opening[0][0].send(READY)
    opening[1][0].send(ABORT, bytes([PORT_REFUSED]))
    assert [socks_reply(application) for _, application in opening] == [SUCCEEDED, NOT_ALLOWED]
    peer = fleet.spare()
    assert port_in(peer.receive()) == 80
    peer.send(READY)
    assert socks_reply(waiting) == SUCCEEDED
    converse(*streaming)
    assert fleet.comings_and_goings() == [("bob", True), ("alice", True)]


def test_a_connection_by_name_resumes(stack):
    fleet, target, way = Fleet(stack), Target(stack), free_address()

    @contextlib.contextmanager
    def network():
        listen = f"TCP-LISTEN:{way.split(':')[1]},bind=127.0.0.1,reuseaddr,fork"
        command = ["timeout", "120", "socat", listen, f"TCP:{fleet.port}"]
        with subprocess.Popen(command, start_new_session=True) as forwarder:
            try:
                yield
            finally:
                os.killpg(forwarder.pid, signal.SIGKILL)  # its children too, at once

    with network():
        fleet.agent("alice", relay=way, ports={22: target.address}, resume_timeout="1h")
        application, served = fleet.reach("alice", target)
    wait_until(lambda: not fleet.peer("alice")["online"])
    assert fleet.peer("alice")["connections"] == 1
    application.sendall(b"meanwhile")
    fleet.relay.upgrade()
    with network():
        assert read_exactly(served, 9) == b"meanwhile"
        converse(application, served)


def test_peers_the_log_and_the_metrics_say_who_is_online(stack):
    fleet, target = Fleet(stack), Target(stack)
    odd = 'a"l\\i\x1bce'
    fleet.list(**{odd: ALICE_KEY, "bob": BOB_KEY})
    fleet.relay.reload()
    unseen = {
        "online": False,
        "address": None,
        "last_seen": None,
        "connections": 0,
        "spares": 0,
        "local_keys": [],
    }
    assert fleet.peer("bob") == {"tunnel": "fleet", "name": "bob", "key": public(BOB_KEY)} | unseen
    began = time.strftime("%FT%TZ", time.gmtime(time.time() - 1))
    bob = fleet.agent("bob", connect=target.address)
    fleet.reach("bob", target)
    seen = fleet.peer("bob")
    assert (seen["online"], seen["connections"], seen["local_keys"]) == (True, 1, [public(SERVER_KEY)])
    assert seen["address"].startswith("127.0.0.1:")
    assert json.loads(bob.control("peers", "t", "--json"))["peers"][0]["local_keys"] == [public(BOB_KEY)]
    assert {
        'gcmcrypt_peers_online{tunnel="fleet"} 1',
        'gcmcrypt_peer_online{tunnel="fleet",peer="bob"} 1',
        'gcmcrypt_peer_online{tunnel="fleet",peer="a\\"l\\\\i\x1bce"} 0',
    } < set(fleet.relay.metrics())
    assert fleet.peer(odd)["key"] == public(ALICE_KEY)
    assert "\x1b" not in fleet.relay.control("peers") + fleet.relay.control("peers", "--json")
    unknown = subprocess.run(fleet.relay.command("peers", "no\nsuch"), capture_output=True, text=True)
    assert (unknown.returncode, unknown.stderr.count("\n")) == (2, 1)

    bob.stop()
    wait_until(lambda: fleet.comings_and_goings() == [("bob", True), ("bob", False)])
    gone = fleet.peer("bob")
    assert (gone["online"], gone["spares"], gone["local_keys"]) == (False, 0, [])
    assert gone["last_seen"] >= began
    assert 'gcmcrypt_peers_online{tunnel="fleet"} 0' in fleet.relay.metrics()
    fleet.relay.upgrade()
    assert fleet.peer("bob") == gone


def test_a_device_that_falls_silent_goes_offline(stack):
    fleet, target = Fleet(stack, heartbeat=1), Target(stack)
    bob = fleet.agent("bob", connect=target.address)
    bob.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: not fleet.peer("bob")["online"])
    assert fleet.refusal("bob") == OFFLINE


def test_a_device_that_redials_in_a_loop_disturbs_nobody(stack):
    fleet, target = Fleet(stack), Target(stack)
    for _ in range(50):
        fleet.spare().close()
    fleet.agent("bob", connect=target.address)
    fleet.reach("bob", target)
    assert ("bob", True) in fleet.comings_and_goings()
    assert fleet.relay.log().count("(alice)") < 25


@pytest.mark.parametrize("resume_timeout", [0, 60])
def test_withdrawing_a_port_ends_its_connections_and_no_others(stack, resume_timeout):
    fleet, ssh, web = Fleet(stack), Target(stack), Target(stack)
    bob = fleet.agent("bob", ports={22: ssh.address, 80: web.address}, resume_timeout=resume_timeout)
    withdrawn, kept = fleet.reach("bob", ssh), fleet.reach("bob", web, 80)
    del bob.tunnels[0]["ports"][22]
    said = bob.reload()
    assert "cut off" not in said and said.endswith("aborted 1 connection\n")
    for end in withdrawn:
        with pytest.raises(ConnectionResetError):
            end.recv(1)
    assert fleet.refusal("bob", 22) == NOT_ALLOWED
    converse(*kept)
    assert fleet.comings_and_goings() == [("bob", True)]


def test_a_reload_says_what_changed_and_whom_it_cut_off(stack):
    fleet, first, second = Fleet(stack), Target(stack), Target(stack)
    bob = fleet.agent("bob", ports={22: first.address})
    held = fleet.reach("bob", first)
    assert bob.reload() == "reloaded; aborted 0 connections\n"
    bob.tunnels[0] |= {"ports": {22: second.address}, "connect_timeout": 50}
    assert bob.reload().splitlines()[0] == "t: changed ports, connect_timeout"
    fleet.reach("bob", second)
    converse(*held)
    bob.tunnels[0]["name"] = "u"
    assert {"u: added tunnel", "t: removed tunnel"} < set(bob.reload().splitlines())

    wait_until(lambda: fleet.peer("bob")["spares"] == 4)
    with open("server.key", "a") as keys:
        keys.write("\n" + Path("alice.key").read_text())
    fleet.list()
    lines = fleet.relay.reload().splitlines()
    assert [line for line in lines if "changed" in line or "cut off" in line] == [
        "fleet: changed keys",
        "fleet: cut off bob",
    ]

"""UDP tunnels: against the independent peer in each role, and between two daemons."""

import contextlib
import os
import signal
import socket
import time

import pytest
from daemons import Daemon, free_address, free_port, wait_until
from datagram_peer import DATAGRAMS, LARGEST, DatagramPeer, framed
from file_format import public_of
from noise_peer import (
    ABORT,
    DATA,
    DONE,
    END,
    HYBRID,
    OPEN,
    PUBLIC,
    READY,
    REVERSE,
    SHARED,
    SPARES,
    STANDBY,
    Peer,
)
from running_daemons import ALICE_KEY, BOB_KEY, SERVER_KEY, SHARED_KEY, Target, public, server_table
from sockets import PATIENCE, connect, in_background, parse

SIZES = [0, 1, 100, 1472, 9000, LARGEST]
ONLY_UDP = 12
both_ways = pytest.mark.parametrize("reverse", [False, True], ids=["forward", "reverse"])


class Udp(socket.socket):
    def __init__(self, stack, address="127.0.0.1:0", to=None):
        family, where = parse(address)
        super().__init__(family, socket.SOCK_DGRAM)
        stack.enter_context(self)
        self.settimeout(PATIENCE)
        self.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        self.bind(where)
        self.address = f"udp:{address.rsplit(':', 1)[0]}:{self.getsockname()[1]}"
        if to:
            self.connect(parse(to.removeprefix("udp:"))[1])

    def take(self):
        return self.recvfrom(65536)

    def waiting(self):
        self.setblocking(False)
        found = []
        with contextlib.suppress(BlockingIOError):
            while True:
                found.append(self.recv(65536))
        self.settimeout(PATIENCE)
        return found


def start(stack, name, mode, **table):
    return Daemon(stack, name, {"name": "t", "mode": mode, **table}, settings={"metrics": free_address()})


def state(daemon, field):
    return daemon.status()["tunnels"][0][field]


def metric(daemon, name, label):
    (line,) = (line for line in daemon.metrics() if line.startswith(f"gcmcrypt_{name}{{") and label in line)
    return int(line.split()[1])


def dropped(daemon, reason):
    return metric(daemon, "datagrams_dropped_total", reason)


def exchange(application, target, data=b"?"):
    """There and back. Returns the address from which the target heard."""
    application.send(data)
    received, sender = target.take()
    assert received == data
    target.sendto(data[::-1], sender)
    assert application.recv(65536) == data[::-1]
    return sender


def await_passage(application, target):
    """Sends until a datagram arrives, and then takes those that are still on their way."""
    wait_until(lambda: application.send(b"early") and target.waiting())
    application.send(b"last")
    while target.recv(65536) != b"last":
        pass


class Pair:
    """Two daemons: application -> entrance -> opener -> answerer -> target."""

    def __init__(self, stack, reverse=False, entrance=None, target="127.0.0.1:0", opener=(), answerer=()):
        self.stack, self.target, self.wire = stack, Udp(stack, target), free_address()
        self.entrance = entrance or f"udp:{free_address()}"
        near, far = dict(opener), {"connect": self.target.address} | dict(answerer)
        if reverse:
            self.opener = start(stack, "near", "relay", listen=self.wire, expose=self.entrance, **near)
            self.answerer = start(stack, "far", "agent", relay=self.wire, **far)
        else:
            self.answerer = start(stack, "far", "server", listen=self.wire, **far)
            self.opener = start(stack, "near", "client", listen=self.entrance, connect=self.wire, **near)
        self.await_wire()

    def await_wire(self):
        wait_until(lambda: state(self.answerer, "connections") == state(self.opener, "connections") == 1)

    def application(self, address="127.0.0.1:0"):
        return Udp(self.stack, address, self.entrance)


def call(stack, address, features=DATAGRAMS | HYBRID, key=None):
    peer = Peer(connect(address), PUBLIC if key else SHARED, key or SHARED_KEY)
    stack.callback(peer.close)
    return peer.connect_with(features, public_of(SERVER_KEY) if key else None)


def as_opener(peer, instance=None):
    assert peer.their_features() & DATAGRAMS
    peer.send(OPEN, b"\0")
    assert peer.receive() == (READY, b"")
    return DatagramPeer(peer, instance)


def as_answerer(peer):
    assert peer.their_features() & DATAGRAMS
    assert peer.receive() == (OPEN, b"\0")
    peer.send(READY)
    return DatagramPeer(peer)


def accept(stack, listener, features=DATAGRAMS | HYBRID):
    peer = Peer(listener.accept(), SHARED, SHARED_KEY)
    stack.callback(peer.close)
    return peer.accept_with(features)


def server_with_target(stack, name="far", **more):
    target, address = Udp(stack), free_address()
    return start(stack, name, "server", listen=address, connect=target.address, **more), address, target


def client_with_answerer(stack, **more):
    listener, entrance = Target(stack), f"udp:{free_address()}"
    client = start(stack, "near", "client", listen=entrance, connect=listener.address, **more)
    return client, entrance, listener, as_answerer(accept(stack, listener))


def sender_of(carrier, source, target):
    carrier.send(source, b"?")
    return target.take()[1]


@both_ways
def test_the_peer_opens(stack, reverse):
    if reverse:
        target, listener = Udp(stack), Target(stack)
        start(stack, "far", "agent", relay=listener.address, connect=target.address)
        peer = accept(stack, listener, DATAGRAMS | SPARES | REVERSE)
        assert peer.receive() == (STANDBY, b"")
        peer.send(STANDBY)
    else:
        _, address, target = server_with_target(stack)
        peer = call(stack, address)
    carrier, senders = as_opener(peer), set()
    for source, size in enumerate(SIZES, start=2**64 - len(SIZES)):
        data = os.urandom(size)
        carrier.send(source, data, piece=7 if size < 2000 else 65518)
        received, sender = target.take()
        assert received == data
        target.sendto(data[::-1], sender)
        assert carrier.receive() == (source, data[::-1])
        assert sender_of(carrier, source, target) == sender
        senders.add(sender)
    assert len(senders) == len(SIZES)
    carrier.await_acknowledgement()
    peer.send(END)
    assert [peer.receive(), peer.receive()] == [(END, b""), (DONE, b"")]


@both_ways
def test_the_peer_answers(stack, reverse):
    if reverse:
        address, entrance = free_address(), f"udp:{free_address()}"
        daemon = start(stack, "near", "relay", listen=address, expose=entrance)
        peer = call(stack, address, DATAGRAMS | SPARES | REVERSE)
        peer.send(STANDBY)
        assert peer.receive() == (STANDBY, b"")
        carrier = as_answerer(peer)
    else:
        daemon, entrance, _, carrier = client_with_answerer(stack)
    sources = set()
    for size in SIZES:
        application, data = Udp(stack, to=entrance), os.urandom(size)
        application.send(data)
        source, received = carrier.receive()
        assert received == data
        carrier.send(source + 1000, b"for nobody")
        carrier.send(source, data[::-1])
        assert application.recv(65536) == data[::-1]
        sources.add(source)
    carrier.await_acknowledgement()
    assert len(sources) == dropped(daemon, "no_source") == len(SIZES)
    assert metric(daemon, "datagrams_total", "sent") == len(SIZES)
    assert metric(daemon, "datagrams_total", "received") == 2 * len(SIZES)


def test_a_source_belongs_to_one_key_and_instance_and_outlives_its_wire(stack):
    keys = {"keys": ["server.key"], "peers": [public(ALICE_KEY), public(BOB_KEY)]}
    server, address, target = server_with_target(stack, **keys)
    instance = os.urandom(16)
    first, other_instance, other_key = (
        as_opener(call(stack, address, key=key), name)
        for key, name in ((ALICE_KEY, instance), (ALICE_KEY, None), (BOB_KEY, instance))
    )
    senders = [sender_of(carrier, 1, target) for carrier in (first, other_instance, other_key)]
    assert len(set(senders)) == 3

    second = as_opener(call(stack, address, key=ALICE_KEY), instance)
    second.await_acknowledgement()
    target.sendto(b"unasked", senders[0])
    assert second.receive() == (1, b"unasked")
    first.send(1, b"late")
    wait_until(lambda: "has moved to a newer wire" in server.log())
    assert sender_of(second, 1, target) == senders[0]
    assert not target.waiting()


HELLO = framed(0, bytes(16))


@pytest.mark.parametrize(
    ("stream", "complaint"),
    [
        (framed(1, bytes(16)), "must begin with HELLO"),
        (framed(0, bytes(8)), "must begin with HELLO"),
        (HELLO + HELLO, "wrong size"),
        (HELLO + framed(0, b"\xff" * 8), "false acknowledgement"),
        (HELLO + framed(1, bytes(LARGEST + 1)), "too large"),
    ],
    ids=["datagram first", "ack first", "second hello", "false ack", "large"],
)
def test_a_bad_frame_ends_only_its_wire(stack, stream, complaint):
    server, address, target = server_with_target(stack)
    good, bad = as_opener(call(stack, address)), call(stack, address)
    stream += framed(1, b"after")
    bad.connection.sendall(
        bad.seal(OPEN, b"\0")
        + bad.seal(DATA, stream[: len(stream) // 2])
        + bad.seal(DATA, stream[len(stream) // 2 :])
    )
    wait_until(lambda: complaint in server.log())
    good.send(1, b"fine")
    assert target.recv(99) == b"fine"
    assert state(server, "connections") == 1


def test_a_client_of_streams_is_refused(stack):
    _, address, _ = server_with_target(stack)
    peer = call(stack, address, HYBRID)
    peer.send(OPEN, b"\0")
    assert peer.receive() == (ABORT, bytes([ONLY_UDP]))


def test_a_client_sends_no_record_to_a_server_of_streams(stack):
    listener = Target(stack)
    start(stack, "near", "client", listen=f"udp:{free_address()}", connect=listener.address)
    assert accept(stack, listener, 0).is_closed()


def test_what_is_not_acknowledged_stops_the_sender_and_then_ends_the_wire(stack):
    client, entrance, listener, carrier = client_with_answerer(stack, connect_timeout=3)
    application, count = Udp(stack, to=entrance), 2000
    for _ in range(count):
        application.send(bytes(1000))

    def sent():
        return metric(client, "datagrams_total", "sent")

    wait_until(lambda: sent() + sum(dropped(client, r) for r in ("slow_wire", "overflow")) == count)
    assert 0 < sent() < 200

    again = as_answerer(accept(stack, listener))
    assert "nothing acknowledged its datagrams" in client.log()
    assert again.their_instance == carrier.their_instance
    application.send(b"fresh")
    assert again.receive() == (carrier.receive()[0], b"fresh")


def test_a_slow_wire_builds_no_long_queue(stack):
    """The kernel's buffers would take megabytes, which at this pace is many seconds."""
    client, entrance, _, carrier = client_with_answerer(stack)
    application, waits, offered = Udp(stack, to=entrance), [], 0
    for _ in range(400):
        for _ in range(10):
            application.send(offered.to_bytes(1000, "big"))
            offered += 1
        waits.append((offered - int.from_bytes(carrier.receive()[1], "big")) / 10)
        time.sleep(0.005)
    # In turns of at least 5 ms. With no dropping, the last would have waited for 360.
    assert max(waits[-100:]) < 100
    assert dropped(client, "slow_wire") > 0


@both_ways
def test_every_size_passes_and_each_source_hears_only_its_own(stack, reverse):
    pair = Pair(stack, reverse)
    applications = [pair.application() for _ in SIZES]
    senders = [
        exchange(a, pair.target, os.urandom(size)) for a, size in zip(applications, SIZES, strict=True)
    ]
    # Runs of one size are sent as segments, which must come apart again.
    burst = [os.urandom(size) for size in [50] * 70 + [0, 0, 49, 51, 51, 1400, 1400]]
    for data in burst:
        applications[0].send(data)
    assert [pair.target.take() for _ in burst] == [(data, senders[0]) for data in burst]
    for data in burst[60:]:
        for number, sender in enumerate(senders):
            pair.target.sendto(bytes([number]) + data, sender)
    for number, application in enumerate(applications):
        assert [application.recv(9999) for _ in burst[60:]] == [bytes([number]) + data for data in burst[60:]]
    assert metric(pair.opener, "connections_total", "") == 1


def test_sources_stay_apart_within_one_batch(stack):
    pair = Pair(stack)
    applications = [pair.application() for _ in range(3)]
    senders = [exchange(application, pair.target) for application in applications]
    order = [0, 0, 1, 2, 1, 0]
    pair.opener.process.send_signal(signal.SIGSTOP)
    os.waitpid(pair.opener.pid, os.WUNTRACED)
    for number in order:
        applications[number].send(bytes([number]))
    pair.opener.process.send_signal(signal.SIGCONT)
    assert sorted(pair.target.take() for _ in order) == sorted((bytes([n]), senders[n]) for n in order)


def test_a_wildcard_answers_from_the_address_that_was_sent_to(stack):
    port = free_port()
    pair = Pair(stack, entrance=f"udp:0.0.0.0:{port}", opener={"allow_remote_plaintext": True})
    application = Udp(stack)
    for host in "127.0.0.7", "127.0.0.1", "127.0.0.8":
        application.sendto(b"?", (host, port))
        pair.target.sendto(b"!", pair.target.take()[1])
        assert application.take() == (b"!", (host, port))


def test_ipv6(stack):
    try:
        Udp(stack, "[::1]:0")
    except OSError:
        pytest.skip("needs IPv6")
    pair = Pair(stack, entrance=f"udp:[::1]:{free_port()}", target="[::1]:0")
    application = pair.application("[::1]:0")
    application.send(bytes(LARGEST + 1))
    wait_until(lambda: dropped(pair.opener, "too_large") == 1)
    exchange(application, pair.target, os.urandom(LARGEST))


def test_an_idle_source_is_forgotten_and_its_id_is_not_used_again(stack):
    client, entrance, _, carrier = client_with_answerer(stack, idle_timeout=1)
    application = Udp(stack, to=entrance)
    application.send(b"?")
    source, _ = carrier.receive()
    wait_until(lambda: state(client, "sources") == 0)
    application.send(b"?")
    assert carrier.receive()[0] > source


def test_an_answerer_closes_an_idle_socket(stack):
    pair = Pair(stack, answerer={"idle_timeout": 1})
    sender = exchange(pair.application(), pair.target)
    wait_until(lambda: state(pair.answerer, "sources") == 0)
    Udp(stack, f"127.0.0.1:{sender[1]}")
    assert metric(pair.answerer, "connections_total", "") == 1


@pytest.mark.parametrize(
    "limit", [{"max_connections": 20}, {"max_connections_per_peer": 19}], ids=["all", "peer"]
)
def test_a_flood_of_sources_costs_only_its_own_peer(stack, limit):
    keys = {"keys": ["server.key"], "peers": [public(ALICE_KEY), public(BOB_KEY)]}
    server, address, target = server_with_target(stack, **keys, **limit)
    quiet, noisy = (as_opener(call(stack, address, key=key)) for key in (ALICE_KEY, BOB_KEY))
    senders = [sender_of(carrier, 1, target) for carrier in (quiet, noisy)]
    for source in range(2, 300):
        sender_of(noisy, source, target)
        assert sender_of(noisy, 1, target) == senders[1]
    assert sender_of(quiet, 1, target) == senders[0]
    assert state(server, "sources") == 20


def test_a_new_source_does_not_get_the_port_of_one_that_was_just_forgotten(stack):
    _, address, target = server_with_target(stack, max_connections=20)
    carrier = as_opener(call(stack, address))
    # So many random ports would almost surely have a repeat.
    assert len({sender_of(carrier, source, target) for source in range(1, 601)}) == 600


@pytest.mark.parametrize("end", ["opener", "answerer"])
def test_a_flood_from_one_machine_costs_only_its_own_sources(stack, end):
    pair = Pair(stack, **{end: {"max_connections": 20}})
    quiet = pair.application("127.0.0.2:0")
    sender = exchange(quiet, pair.target)
    for _ in range(100):
        exchange(pair.application(), pair.target)
    assert exchange(quiet, pair.target) == sender
    assert state(getattr(pair, end), "sources") == 20


def test_among_equal_peers_the_idlest_source_gives_way(stack):
    pair = Pair(stack, opener={"max_connections": 5})
    applications = [pair.application(f"127.0.0.{host}:0") for host in range(1, 20)]
    senders = [exchange(applications[0], pair.target)]
    for number, application in enumerate(applications[1:], start=1):
        senders.append(exchange(application, pair.target))
        for recent in 0, number - 1, number:
            assert exchange(applications[recent], pair.target) == senders[recent]
    assert exchange(applications[1], pair.target) != senders[1]


def test_sources_leave_descriptors_for_others_and_give_way_when_those_run_out(stack):
    target, stream_target = Udp(stack), Target(stack)
    tables = [
        {"name": name, "mode": "server", "listen": free_address(), "connect": target.address} for name in "ab"
    ]
    streams = server_table(free_address(), stream_target)
    Daemon(
        stack,
        "far",
        streams | {"keys": ["server.key"], "peers": [public(ALICE_KEY)]},
        *tables,
        wrapper=["prlimit", "--nofile=200"],
    )
    first, second = (as_opener(call(stack, table["listen"])) for table in tables)
    for source in range(1, 200):
        sender_of(first, source, target)
    for _ in range(15):
        peer = call(stack, streams["listen"], 0, ALICE_KEY)
        peer.send(OPEN, b"\0")
        assert peer.receive() == (READY, b"")
    for source in range(1, 200):
        sender_of(second, source, target)


def test_a_target_that_refuses_is_passed_over_and_harms_no_other_source(stack):
    first, second = Udp(stack), Udp(stack)
    pair = Pair(stack, answerer={"connect": [first.address, second.address]})
    kept, refused = pair.application(), pair.application()
    sender = exchange(kept, first)
    # Now it refuses everyone else.
    first.connect(sender)
    await_passage(refused, second)
    assert exchange(kept, first) == sender
    exchange(pair.application(), second)
    assert dropped(pair.answerer, "unreachable") > 0
    assert f"target unreachable: {first.address}: Connection refused" in pair.answerer.log()


def test_datagrams_are_dropped_while_there_is_no_wire(stack):
    pair = Pair(stack)
    application = pair.application()
    pair.answerer.stop()
    wait_until(lambda: state(pair.opener, "connections") == 0)
    application.send(b"stale")
    wait_until(lambda: dropped(pair.opener, "no_wire") == 1)
    pair.answerer = start(stack, "far", "server", listen=pair.wire, connect=pair.target.address)
    pair.await_wire()
    exchange(application, pair.target)


def test_a_frozen_server_is_left_for_the_next(stack):
    pair = Pair(stack, opener={"connect_timeout": 2})
    second, address = Udp(stack), free_address()
    start(stack, "second", "server", listen=address, connect=second.address)
    pair.opener.tunnels[0]["connect"] = [pair.wire, address]
    pair.opener.reload()
    application = pair.application()
    await_passage(application, pair.target)
    pair.answerer.process.send_signal(signal.SIGSTOP)
    await_passage(application, second)


@both_ways
def test_an_upgrade_keeps_the_wire_and_each_socket(stack, reverse):
    pair = Pair(stack, reverse)
    applications = [pair.application() for _ in range(5)]
    senders = [exchange(application, pair.target) for application in applications]
    for threads, daemon in enumerate([pair.opener, pair.answerer] * 2, start=1):
        upgrade = in_background(daemon.upgrade, threads)
        while upgrade.is_alive():
            assert exchange(applications[0], pair.target, os.urandom(3000)) == senders[0]
        for application, sender in zip(applications, senders, strict=True):
            pair.target.sendto(b"unasked", sender)
            assert application.recv(99) == b"unasked"
        applications.append(pair.application())
        senders.append(exchange(applications[-1], pair.target))
    assert len(set(senders)) == len(senders)
    for daemon in pair.opener, pair.answerer:
        assert daemon.status()["upgrades"] == 2
        assert metric(daemon, "connections_total", "") == 1
    assert metric(pair.opener, "datagrams_total", "sent") == metric(
        pair.answerer, "datagrams_total", "received"
    )


def test_an_upgrade_keeps_half_a_frame(stack):
    server, address, target = server_with_target(stack)
    carrier, data = as_opener(call(stack, address)), os.urandom(500)
    carrier.write(framed(1, b"whole") + framed(1, data)[:200])
    assert target.recv(99) == b"whole"
    server.upgrade()
    carrier.write(framed(1, data)[200:])
    assert target.recv(999) == data


@both_ways
def test_a_reload_keeps_sources_and_moves_addresses(stack, reverse):
    pair = Pair(stack, reverse)
    application = pair.application()
    sender = exchange(application, pair.target)
    key, added = "expose" if reverse else "listen", f"udp:{free_address()}"
    pair.opener.tunnels[0][key] = [pair.entrance, added]
    for daemon in pair.opener, pair.answerer:
        daemon.reload()
    assert exchange(application, pair.target) == sender

    other = Udp(stack)
    pair.answerer.tunnels[0]["connect"] = other.address
    pair.answerer.reload()
    exchange(application, other)

    pair.opener.tunnels[0][key] = added
    pair.opener.reload()
    Udp(stack, pair.entrance.removeprefix("udp:"))
    exchange(Udp(stack, to=added), other)
    assert metric(pair.opener, "connections_total", "") == 1


@pytest.mark.parametrize("change", [Daemon.reload, Daemon.upgrade])
def test_a_tunnel_can_turn_to_streams_and_back(stack, change):
    pair, stream_target = Pair(stack), Target(stack)
    sender = exchange(pair.application(), pair.target)
    plain = pair.entrance.removeprefix("udp:")
    for entrance, target in (plain, stream_target), (pair.entrance, pair.target):
        pair.opener.tunnels[0]["listen"], pair.answerer.tunnels[0]["connect"] = entrance, target.address
        change(pair.answerer)
        change(pair.opener)
        if target is stream_target:
            stack.enter_context(connect(plain)).sendall(b"stream")
            assert target.accept().recv(9) == b"stream"
            Udp(stack, f"127.0.0.1:{sender[1]}")
    await_passage(pair.application(), pair.target)


@pytest.mark.parametrize("change", [Daemon.reload, Daemon.upgrade])
def test_a_client_moves_when_its_server_leaves_the_list(stack, change):
    pair = Pair(stack)
    _, pair.opener.tunnels[0]["connect"], target = server_with_target(stack, name="second")
    change(pair.opener)
    await_passage(pair.application(), target)
    wait_until(lambda: state(pair.answerer, "connections") == 0)


def test_a_revoked_peer_passes_nothing_more(stack):
    server, address, target = server_with_target(stack, keys=["server.key"], peers=[public(ALICE_KEY)])
    carrier = as_opener(call(stack, address, key=ALICE_KEY))
    sender = sender_of(carrier, 1, target)
    carrier.await_acknowledgement()
    server.tunnels[0]["peers"] = [public(BOB_KEY)]
    server.reload()
    target.sendto(b"secret", sender)
    carrier.send(1, b"revoked")
    assert carrier.peer.receive() == (ABORT, b"\5")
    sender_of(as_opener(call(stack, address, key=BOB_KEY)), 1, target)
    assert not target.waiting()


@both_ways
@pytest.mark.parametrize("end", ["opener", "answerer"])
def test_a_drain_does_not_wait_for_datagrams(stack, reverse, end):
    pair = Pair(stack, reverse)
    exchange(pair.application(), pair.target)
    daemon = getattr(pair, end)
    daemon.process.terminate()
    assert daemon.process.wait(PATIENCE) == 0
    assert "stopped draining" not in daemon.log()

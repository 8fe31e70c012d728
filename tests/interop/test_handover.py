"""What an upgrade passes on: connections in every mode and phase, under load, with an independent peer.

Most tests run twice: from this program, and from a running daemon of the previous release.
"""

import contextlib
import itertools
import os
import random
import shutil
import socket
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from apps import Script, pattern
from daemons import previous_release
from file_format import public_of
from noise_peer import ABORT, DATA, DONE, END, OPEN, PING, PUBLIC, READY, REKEY_INTERVAL, SHARED, Peer
from running_daemons import (
    ALICE_KEY,
    BOB_KEY,
    SERVER_KEY,
    SHARED_KEY,
    Daemon,
    EveryMode,
    Target,
    free_address,
    public,
    server_table,
    wait_until,
)
from sockets import PATIENCE, connect, in_background, read_exactly

UPGRADES = int(os.environ.get("UPGRADES", 100))


@pytest.fixture
def release():
    programs = previous_release() or pytest.skip("the previous release is not in this checkout's history")
    return programs / "gcmcryptd"


@pytest.fixture(params=["itself", "release"])
def old(request):
    """The program that runs before the upgrade."""
    return request.getfixturevalue("release") if request.param == "release" else None


def open_peer(stack, address, target, mode=SHARED, key=SHARED_KEY):
    peer = stack.enter_context(contextlib.closing(Peer(connect(address), mode, key)))
    peer.connect(public_of(SERVER_KEY) if mode == PUBLIC else None)
    peer.send(OPEN, b"\0")
    assert peer.receive() == (READY, b"")
    return peer, target.accept()


class Load:
    """Applications and their target. Each connection starts with a letter, for what it does, and a number."""

    def __init__(self, stack):
        self.target = Target(stack)
        self.over = threading.Event()
        self.numbers = itertools.count()
        self.asked, self.served = [], []
        self.said_after_end, self.heard_after_end = [], []
        self.settled = set()  # the calls that have reached the state that they are for
        in_background(self.serve)

    def serve(self):
        with contextlib.suppress(OSError):
            while True:
                in_background(self.answer, self.target.listener.accept()[0])

    def answer(self, connection):
        # An upgrade gives up a connection to the target that is under way, and makes it again.
        with connection, contextlib.suppress(ConnectionResetError):
            request = read_exactly(connection, 9)
            self.served.append(request)
            script = Script(connection)
            if request.startswith(b"e"):
                return script.echo()
            if request.startswith(b"t"):
                script.end()
                script.read()
                return self.heard_after_end.append((script.outcome, script.received))
            assert connection.recv(1) == b""
            while not self.over.wait(0.05):
                script.send(1000)
            script.send(1)

    def call(self, address, kind=b"e"):
        request = kind + next(self.numbers).to_bytes(8, "big")
        self.asked.append(request)
        connection = connect(address)
        connection.settimeout(20 * PATIENCE)
        connection.sendall(request)
        return Script(connection)

    @staticmethod
    def finish(script):
        with script.connection:
            script.end()
            script.read()
        assert (script.outcome, script.received) == ("eof", script.sent)

    def chat(self, address):
        script = self.call(address)
        while not self.over.wait(0.02):
            size = random.choice([1, 5000, 70000])
            script.send(size)
            script.read(size)
            self.settled.add(script)
        self.finish(script)

    def make_short_call(self, address):
        script = self.call(address)
        script.send(100)
        self.finish(script)

    def make_short_calls(self, address):
        while not self.over.wait(0.03):
            self.make_short_call(address)

    def stall(self, address):
        """Every buffer on the way there and back is full until the end."""
        script = self.call(address)
        script.connection.settimeout(0.2)
        while not self.over.is_set():
            before = script.sent
            with contextlib.suppress(TimeoutError):
                script.send(1 << 20)
            if script.sent == before:
                self.settled.add(script)
        script.connection.settimeout(PATIENCE)
        self.finish(script)

    def listen_half_closed(self, address):
        script = self.call(address, b"h")
        with script.connection:
            script.end()
            script.read(1000)
            self.settled.add(script)
            script.read()
        assert (script.outcome, script.received % 1000, self.over.is_set()) == ("eof", 1, True)

    def talk_half_closed(self, address):
        script = self.call(address, b"t")
        with script.connection:
            assert script.connection.recv(1) == b""
            self.settled.add(script)
            while not self.over.wait(0.05):
                script.send(1000)
        self.said_after_end.append(("eof", script.sent))

    def chat_as_peer(self, address):
        with contextlib.closing(Peer(connect(address), SHARED, SHARED_KEY)) as peer:
            peer.connection.settimeout(20 * PATIENCE)
            peer.connect()
            request = b"echo peer"
            self.asked.append(request)
            peer.connection.sendall(peer.seal(OPEN, b"\0") + peer.seal(DATA, request))
            assert peer.receive() == (READY, b"")
            for offset in itertools.count(step=3000):
                frame = peer.seal(DATA, pattern(offset, 3000))
                peer.connection.sendall(frame[:1000])
                is_over = self.over.wait(0.02)
                peer.connection.sendall(frame[1000:])
                assert peer.receive_data(3000) == pattern(offset, 3000)
                self.settled.add(peer)
                if is_over:
                    break
            peer.send(END)
            assert [peer.receive(), peer.receive()] == [(END, b""), (DONE, b"")]
            peer.send(DONE)

    @contextlib.contextmanager
    def through(self, rig):
        """Makes each kind of call in each mode, and yields a function that upgrades a daemon meanwhile."""

        def check_jobs():
            assert not any(job.done() and job.result() is None for job in jobs)

        def upgrade(daemon):
            assert "aborted 0 connections" in daemon.upgrade(random.randint(1, 3))
            check_jobs()

        with ThreadPoolExecutor(16) as pool:
            kinds = self.chat, self.stall, self.listen_half_closed, self.talk_half_closed
            jobs = [pool.submit(kind, address) for kind in kinds for address in rig.entrances]
            jobs.append(pool.submit(self.chat_as_peer, rig.port))
            lasting = len(jobs)
            jobs += (pool.submit(self.make_short_calls, address) for address in rig.entrances)
            try:
                wait_until(lambda: check_jobs() or len(self.settled) == lasting)
                yield upgrade
            finally:
                self.over.set()
            for job in jobs:
                job.result()
        assert Counter(self.served) == Counter(self.asked)
        wait_until(lambda: Counter(self.heard_after_end) == Counter(self.said_after_end))
        wait_until(lambda: not any(daemon.holds() for daemon in rig.daemons))


def assert_runs(daemon, program):
    if os.geteuid() == 0:  # only root may look into an undumpable process
        assert os.path.samefile(f"/proc/{daemon.pid}/exe", program)


def wires_to(address):
    """The addresses from which connections to this one are established."""
    command = ["ss", "-Htn", "state", "established", "src", address]
    return {line.split()[3] for line in subprocess.check_output(command, text=True).splitlines()}


@pytest.mark.parametrize("order", [(0, 1), (1, 0)], ids=["far end first", "near end first"])
def test_the_previous_release_upgrades_in_every_mode_and_loses_no_byte(stack, release, order):
    load = Load(stack)
    rig = EveryMode(stack, load.target, upgrade_from=release)
    with load.through(rig) as upgrade:
        for daemon in (rig.daemons[index] for index in order):
            assert_runs(daemon, release)
            upgrade(daemon)
            assert_runs(daemon, shutil.which("gcmcryptd"))
            for address in rig.entrances:
                load.make_short_call(address)
        # What came from the release can be handed on again.
        for daemon in rig.daemons:
            upgrade(daemon)
    assert [daemon.status()["upgrades"] for daemon in rig.daemons] == [2, 2]
    wait_until(lambda: all(sum(daemon.spares()) >= 6 for daemon in rig.daemons))


def test_spares_are_back_after_an_upgrade_and_none_is_left_over(stack, old):
    target = Target(stack)
    rig = EveryMode(stack, target, upgrade_from=old)
    for daemon in rig.daemons:
        daemon.upgrade()
        wait_until(lambda: rig.has_only_spares() and len(wires_to(rig.port)) == 6)
    spares = wires_to(rig.port)
    for address in rig.entrances[1:]:
        stack.enter_context(connect(address)).sendall(b"hello")
        assert read_exactly(target.accept(), 5) == b"hello"
    carrying = {c["address"] for t in rig.daemons[0].status()["tunnels"] for c in t["connection_list"]}
    assert carrying & spares


def test_upgrades_under_load_lose_no_byte_and_leak_no_descriptor(stack):
    load = Load(stack)
    rig = EveryMode(stack, load.target)
    far, near = rig.daemons
    with load.through(rig) as upgrade:
        for count in range(UPGRADES):
            upgrade((far, near)[count % 2])
    assert far.status()["upgrades"] + near.status()["upgrades"] == UPGRADES
    for ours, theirs in list(zip(far.status()["tunnels"], near.status()["tunnels"], strict=True))[1:]:
        assert (ours["bytes_sent"], ours["bytes_received"]) == (
            theirs["bytes_received"],
            theirs["bytes_sent"],
        )
    for daemon in far, near:
        daemon.upgrade(threads=2)
    rig.await_rest()


def test_records_go_on_in_order_through_a_rekey_in_both_directions(stack, old):
    address, target = free_address(), Target(stack)
    daemon = Daemon(stack, "server", server_table(address, target), upgrade_from=old)
    peer, application = open_peer(stack, address, target)
    application.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    peer.connection.sendall(b"".join(peer.seal(PING) for _ in range(REKEY_INTERVAL - 3)))
    while peer.received < REKEY_INTERVAL - 2:
        application.sendall(b"x")
        assert peer.receive() == (DATA, b"x")
    for word in b"two before", b"one before", b"the first", b"the second":
        daemon.upgrade()
        peer.send(DATA, word)
        application.sendall(read_exactly(application, len(word)))
        assert peer.receive() == (DATA, word)
    assert peer.sent == peer.received == REKEY_INTERVAL + 2


class InPieces:
    """A socket that calls `between` in the middle of each write."""

    def __init__(self, connection, between):
        self.connection, self.between = connection, between
        self.makefile, self.close = connection.makefile, connection.close

    def sendall(self, data):
        self.connection.sendall(data[: len(data) // 2])
        self.between()
        self.connection.sendall(data[len(data) // 2 :])


@pytest.mark.parametrize(
    "first_cut", ["itself", "release, header", "release, handshake", "release, OPEN", "release, DATA"]
)
def test_a_proxy_header_a_handshake_and_each_record_may_be_cut_by_an_upgrade(stack, request, first_cut):
    address, target = free_address(), Target(stack)
    old = None if first_cut == "itself" else request.getfixturevalue("release")
    table = server_table(address, target, accept_proxy_from=["127.0.0.1"])
    daemon = Daemon(stack, "server", table, upgrade_from=old)
    writes = iter(["header", "handshake", "OPEN", "DATA"])

    def upgrade():
        wait_until(lambda: daemon.holds() == 1)
        if first_cut in ("itself", f"release, {next(writes)}"):
            daemon.upgrade()

    wire = InPieces(connect(address), upgrade)
    wire.sendall(b"PROXY TCP4 192.0.2.7 192.0.2.1 5 6\r\n")
    peer = stack.enter_context(contextlib.closing(Peer(wire, SHARED, SHARED_KEY))).connect()
    peer.send(OPEN, b"\0")
    assert peer.receive() == (READY, b"")
    before = daemon.status()["tunnels"][0]["connection_list"][0]
    peer.send(DATA, b"hello")
    assert read_exactly(target.accept(), 5) == b"hello"
    after = daemon.status()["tunnels"][0]["connection_list"][0]
    assert (after["id"], after["address"], after["received"]) == (before["id"], "192.0.2.7:5", 5)
    assert after["duration"] > before["duration"]
    assert daemon.status()["upgrades"] == (1 if old else 4)


def test_applications_that_wait_for_an_agent_or_a_server_go_on(stack, old):
    port, exposed, local = (free_address() for _ in range(3))
    target, mute = Target(stack), Target(stack)
    client = {"name": "c", "mode": "client", "listen": local, "connect": mute.address}
    near = Daemon(
        stack,
        "near",
        {"name": "r", "mode": "relay", "listen": port, "expose": exposed},
        client,
        upgrade_from=old,
    )
    applications = [stack.enter_context(connect(address)) for address in (exposed, local)]
    for application in applications:
        application.sendall(b"hello")
    mute.accept()
    wait_until(lambda: near.holds() == 2)
    near.upgrade()

    peer = stack.enter_context(contextlib.closing(Peer(mute.accept(), SHARED, SHARED_KEY))).accept()
    assert peer.receive()[0] == OPEN
    assert peer.receive_data(5) == b"hello"
    Daemon(stack, "far", {"name": "r", "mode": "agent", "relay": port, "connect": target.address})
    assert read_exactly(target.accept(), 5) == b"hello"


def test_plaintext_that_is_kept_for_a_retry_survives(stack, old):
    local, backup = free_address(), free_address()
    target, first = Target(stack), Target(stack)
    Daemon(stack, "server", server_table(backup, target))
    client = Daemon(
        stack,
        "client",
        {"name": "t", "mode": "client", "listen": local, "connect": [first.address, backup]},
        upgrade_from=old,
    )
    application = stack.enter_context(connect(local))
    application.sendall(b"request")
    application.shutdown(socket.SHUT_WR)
    peer = stack.enter_context(contextlib.closing(Peer(first.accept(), SHARED, SHARED_KEY))).accept()
    assert [peer.receive()[0] for _ in range(3)] == [OPEN, DATA, END]
    client.upgrade()
    peer.send(ABORT, b"\1")
    assert target.accept().makefile("rb").read() == b"request"


@pytest.mark.parametrize("gone", ["peer", "tunnel"])
def test_the_new_program_revokes_before_it_moves_a_byte(stack, gone):
    address, target = free_address(), Target(stack)
    table = server_table(address, target, keys=["server.key"], peers=[public(ALICE_KEY), public(BOB_KEY)])
    # It lingers where the new program has taken the state, and serves nothing yet.
    linger = ["strace", "-o", "trace", "-e", "trace=ftruncate", "-e", "inject=ftruncate:delay_exit=1000000"]
    daemon = Daemon(stack, "server", table, wrapper=linger)
    alice, alices = open_peer(stack, address, target, PUBLIC, ALICE_KEY)
    bob, bobs = open_peer(stack, address, target, PUBLIC, BOB_KEY)
    table.update({"peers": [public(ALICE_KEY)]} if gone == "peer" else {"name": "another"})
    with ThreadPoolExecutor() as pool:
        upgrade = pool.submit(daemon.upgrade)
        wait_until(lambda: "ftruncate" in Path("trace").read_text())
        for peer in alice, bob:
            peer.send(DATA, b"late")
        bobs.sendall(b"secret")
        assert f"aborted {'1 connection' if gone == 'peer' else '2 connections'};" in upgrade.result()
    assert bob.receive() == (ABORT, b"\5")
    with pytest.raises(ConnectionResetError):
        bobs.recv(4)
    if gone == "peer":
        assert read_exactly(alices, 4) == b"late"


def test_a_kill_between_the_two_programs_is_a_reset(stack):
    address, local, target = free_address(), free_address(), Target(stack)
    kill = ["strace", "-o", "trace", "-e", "trace=ftruncate", "-e", "inject=ftruncate:signal=KILL"]
    client = {"name": "c", "mode": "client", "listen": local, "connect": address}
    daemon = Daemon(stack, "both", server_table(address, target), client, wrapper=kill)
    application = stack.enter_context(connect(local))
    ends = application, target.accept()
    with pytest.raises(subprocess.CalledProcessError):
        daemon.upgrade()
    for end in ends:
        with pytest.raises(ConnectionResetError):
            end.recv(1)
    daemon.process.wait(PATIENCE)
    assert "killed by SIGKILL" in Path("trace").read_text()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may open an undumpable process's descriptors")
def test_the_state_is_emptied_before_anything_is_sealed_again(stack):
    address, target = free_address(), Target(stack)
    linger = ["strace", "-o", "trace", "-e", "trace=execveat", "-e", "inject=execveat:delay_enter=1000000"]
    daemon = Daemon(stack, "server", server_table(address, target), wrapper=linger)
    peer, application = open_peer(stack, address, target)
    with ThreadPoolExecutor() as pool:
        upgrade = pool.submit(daemon.upgrade)
        wait_until(lambda: "execveat" in Path("trace").read_text())
        [path] = [p for p in Path(f"/proc/{daemon.pid}/fd").iterdir() if "gcmcryptd-state" in os.readlink(p)]
        state = stack.enter_context(path.open("rb"))
        assert os.fstat(state.fileno()).st_size > 0
        application.sendall(b"x")
        assert peer.receive() == (DATA, b"x")
        assert os.fstat(state.fileno()).st_size == 0
        upgrade.result()

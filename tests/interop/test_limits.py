"""Endless or huge input to the daemon, which must refuse it or get through it with little memory and CPU."""

import contextlib
import itertools
import os
import socket
import struct
import subprocess
from pathlib import Path

import pytest
from daemons import PROJECT, Daemon, free_address, toml_table, wait_until
from datagram_peer import DATAGRAMS, DatagramPeer, framed
from file_format import bech32
from noise_peer import ACK, ECHO, OPEN, PING, READY, RESUME, RESUMING, SHARED, Peer, terms_of
from resumable_flow import Aborted, Flow, next_record, numbers
from running_daemons import ALICE_KEY, SHARED_KEY, Target, public, server_table
from sockets import PATIENCE, connect, parse, socks_reply, socks_request

MIB = 1 << 20
CAPPED = ["prlimit", f"--data={256 * MIB}", "--cpu=20"]
CLIENT = {
    "name": "t",
    "mode": "client",
    "keys": ["shared.key"],
    "connect": "unix:server",
    "listen": "unix:in",
}
RELAY = {"name": "t", "mode": "relay", "keys": ["server.key"], "peers_file": "peers"}

pytestmark = pytest.mark.skipif(
    "GCMCRYPT_SANITIZERS:STRING=\n" not in Path(os.environ["GCMCRYPT_BUILD"], "CMakeCache.txt").read_text(),
    reason="not possible in a sanitizer build",
)


def configure(*tunnels, **settings):
    tables = [toml_table("[daemon]", settings), *(toml_table("[[tunnel]]", table) for table in tunnels)]
    Path("d.toml").write_text("".join(tables))


def command(*words, code=0, **options):
    """Returns what it printed, which is short."""
    words = [*CAPPED, "gcmcryptd", "-c", "d.toml", *words]
    result = subprocess.run(words, capture_output=True, text=True, timeout=5 * PATIENCE, **options)
    assert result.returncode == code, result.stderr[:1000]
    assert len(result.stdout + result.stderr) < 4096
    return result.stdout + result.stderr


def send_until_closed(connection, start, repeated):
    with pytest.raises(ConnectionError):
        connection.sendall(start)
        while True:
            connection.sendall(repeated * (65536 // len(repeated)))


def write_peers(count):
    Path("peers").write_text("".join(f"{bech32('gcm', os.urandom(31) + b'1')} d{n}\n" for n in range(count)))


@contextlib.contextmanager
def level_memory(daemon, slack=4 * MIB):
    before = daemon.memory("RssAnon")
    yield
    assert daemon.memory("RssAnon") < before + slack


@pytest.mark.parametrize(
    ("scheme", "start", "repeated", "cause"),
    [
        ("http", b"HTTP/1.1 200 OK\r\n", b"X: y\r\n", "its answer is too long"),
        ("http", b"HTTP/1.1 503 ", b"x", "its answer is too long"),
        ("socks5", b"", b"\xff", "its answer is not SOCKS5"),
        ("socks5", b"\5\0\5\0\0\3", b"\xff", "handshake"),
    ],
)
def test_a_proxys_endless_answer(stack, scheme, start, repeated, cause):
    proxy, entrance = Target(stack), free_address()
    table = CLIENT | {"listen": entrance, "connect": free_address(), "proxy": f"{scheme}://{proxy.address}"}
    client = Daemon(stack, "d", table, wrapper=CAPPED)
    stack.enter_context(connect(entrance))
    send_until_closed(proxy.accept(), start, repeated)
    wait_until(lambda: cause in client.log())


def test_endless_socks_requests(stack):
    write_peers(1)
    socks = free_address()
    table = RELAY | {"listen": free_address(), "socks": socks, "connect_timeout": 1}
    relay = Daemon(stack, "d", table, wrapper=CAPPED)
    for start in b"", b"\5", b"\5\1\0", b"\5\1\0\5\1\0\3", socks_request("d0", 22):
        with connect(socks) as application:
            send_until_closed(application, start, b"\xff")
    with level_memory(relay):
        for number in range(1000):
            with connect(socks) as application:
                application.sendall(socks_request(f"{number:x>255}", 22))
                assert socks_reply(application) != 0
    assert len(relay.log()) < 65536


def test_a_flood_of_datagrams_and_sources_at_a_client(stack):
    server, entrance = Target(stack), free_address()
    table = CLIENT | {"listen": f"udp:{entrance}", "connect": server.address, "max_connections": 100}
    client = Daemon(stack, "d", table, wrapper=CAPPED)
    peer = Peer(server.accept(), SHARED, SHARED_KEY).accept_with(DATAGRAMS)
    assert peer.receive() == (OPEN, b"\0")
    peer.send(READY)
    carrier = DatagramPeer(peer)
    with level_memory(client):
        for number in range(5000):
            with socket.socket(type=socket.SOCK_DGRAM) as source:
                source.bind((f"127.1.{number // 250}.{number % 250 + 1}", 0))
                source.sendto(b"?", parse(entrance)[1])
            assert carrier.receive()[1] == b"?"
    # From here on, nothing is read or acknowledged. The batches in which it receives take some memory.
    with level_memory(client, 24 * MIB), socket.socket(type=socket.SOCK_DGRAM) as source:
        for _ in range(10_000):
            source.sendto(bytes(65507), parse(entrance)[1])
    assert client.status()["tunnels"][0]["sources"] == 100


def test_a_flood_of_datagrams_and_sources_at_a_server(stack):
    target, address = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)), free_address()
    target.bind(("127.0.0.1", 0))
    table = {"name": "t", "mode": "server", "listen": address, "max_connections": 100}
    server = Daemon(
        stack, "d", table | {"connect": "udp:{}:{}".format(*target.getsockname())}, wrapper=CAPPED
    )
    peer = Peer(stack.enter_context(connect(address)), SHARED, SHARED_KEY).connect_with(DATAGRAMS)
    peer.send(OPEN, b"\0")
    assert peer.receive() == (READY, b"")
    carrier, descriptors = DatagramPeer(peer), server.descriptors()
    with level_memory(server):
        for source in range(1, 5000):
            carrier.send(source, bytes(8000))
        carrier.await_acknowledgement()
        carrier.write(framed(0, numbers(carrier.received)) * 200_000)
        carrier.send(1, b"")
        carrier.await_acknowledgement()
    assert server.descriptors() <= descriptors + 100


def test_floods_of_resumes_echoes_and_acknowledgements(stack):
    address, target = free_address(), Target(stack)
    server = Daemon(stack, "d", server_table(address, target, max_connections=20), wrapper=CAPPED)

    def link():
        peer = Peer(connect(address), SHARED, SHARED_KEY)
        stack.callback(peer.close)
        return peer.connect_with(ECHO | RESUMING, terms=terms_of(2**32 - 1, bytes(16)))

    flow = Flow.open(link())
    assert flow.link.their_terms()[0] == 24 * 60 * 60
    with level_memory(server):
        for _ in range(200):
            stranger = link()
            stranger.send(RESUME, os.urandom(72))
            with pytest.raises(Aborted), contextlib.closing(stranger):
                next_record(stranger)
        for _ in range(100):
            Flow.open(link()).cut()
            target.accept()
        assert server.holds() <= 21
        records = itertools.cycle([(PING, b"many"), (ACK, numbers(*flow.told))])
        flow.link.connection.sendall(b"".join(flow.link.seal(*next(records)) for _ in range(50_000)))
        flow.echo()


def test_files_without_end_are_refused(stack):
    configure(CLIENT, include=["/dev/zero"])
    assert "1 MiB" in command("check", code=2)
    configure(CLIENT | {"connect": "a:1", "proxy": "http://b:1", "proxy_credentials": "/dev/zero"})
    assert "4 MiB" in command("check", code=2)
    configure(RELAY | {"listen": "unix:in", "socks": "unix:socks", "peers_file": "/dev/zero"})
    assert "4 MiB" in command("check", code=2)


def test_huge_settings_are_refused(stack):
    huge = "x" * 900_000
    Path("credentials").write_text(f"user:{huge * 4}")
    for more, cause in (
        ({"proxy": "http://b:1", "proxy_credentials": "credentials"}, "255 bytes"),
        ({"proxy": f"http://user:{huge}@b:1"}, "255 bytes"),
        ({"proxy": f"http://{huge}:1"}, "a host and a port"),
        ({"proxy": "http://b:1", "connect": f"{'x' * 200}:1"}, "123 letters"),
        ({"resume_timeout": "9" * 30 + "d"}, "resume_timeout"),
    ):
        configure(CLIENT | {"connect": "a:1"} | more)
        assert cause in command("check", code=2)


def test_an_agent_may_list_every_port_that_fits(stack):
    agent = {"name": "t", "mode": "agent", "keys": ["shared.key"], "relay": "unix:relay"}
    configure(agent | {"ports": dict.fromkeys(range(1, 20_000), "unix:target")})
    assert "ok" in command("check")


def test_included_files_have_a_limit_together(stack):
    Path("comment").write_text("#" * MIB)
    for number in range(1000):
        Path(f"{number}.part").symlink_to("comment")
    configure(CLIENT, include=["[1-7].part"])
    assert "ok" in command("check")
    configure(CLIENT, include=["*.part"])
    assert "8 MiB" in command("check", code=2)
    Path("comment").write_text("")
    configure(CLIENT, include=[f"{Path.cwd()}/*.part"] * 900)
    assert "8 MiB" in command("check", code=2)


def test_relays_share_the_names_of_a_long_list(stack):
    write_peers(10_000)
    own = [{"name": f"{n}", "service": f"{n}", "listen": "unix:in", "socks": f"unix:{n}"} for n in range(300)]
    configure(*(RELAY | table | {"peers": [f"{public(ALICE_KEY)} alice"]} for table in own))
    assert "ok, 300 tunnels" in command("check")


def test_huge_options_and_names_in_a_list_of_peers(stack):
    configure(RELAY | {"listen": "unix:in", "socks": "unix:socks"})
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", "ssh"], check=True)
    key = Path("ssh.pub").read_text().strip()
    patterns = ",".join(f"10.0.{n % 256}.*" for n in range(100_000))
    Path("peers").write_text(f'from="{patterns}" {key} {"n" * MIB}\n')
    assert "ok" in command("check")
    Path("peers").write_text(f'command="{"x" * MIB}" {key} alice\n')
    assert "cannot be enforced" in command("check", code=2)


def test_admit_and_revoke_keep_to_the_limits_of_a_list(stack):
    configure(RELAY | {"listen": "unix:in", "socks": "unix:socks"})
    write_peers(5000)
    assert "255 bytes" in command("admit", "t", "n" * 100_000, public(ALICE_KEY), code=2)
    with open("peers", "a") as peers:
        peers.write("#" * (4 * MIB - peers.tell()))
    assert "4 MiB" in command("admit", "t", "alice", public(ALICE_KEY), code=2)
    assert "removed 1 line" in command("revoke", "t", "d4999")
    key = public(ALICE_KEY)
    Path("peers").write_text(key[:30] + "\n" * 200_000 + key[30:] + " alice\n")
    assert "removed 1 line" in command("revoke", "t", "alice")


def test_saved_state_that_is_huge_or_claims_to_be(stack):
    configure(CLIENT)
    start = (PROJECT / "tests/samples/upgrade-v2/state.bin").read_bytes().partition(b"\5state")[0]
    for claimed, size, cause in (2**63, 100, "damaged"), (2**40, 2**40, "memory"):
        with open(os.memfd_create("state"), "wb", buffering=0) as state:
            state.write(start + b"\5state" + struct.pack(">Q", claimed))
            state.truncate(size)
            environment = os.environ | {"GCMCRYPTD_STATE": str(state.fileno())}
            assert cause in command(code=1, env=environment, pass_fds=[state.fileno()])

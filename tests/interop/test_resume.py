"""ECHO and RESUME against the independent peer. A test's role is that of the program, not of the peer."""

import contextlib
import itertools
import os
import select
import signal
import socket

import pytest
from daemons import wait_until
from noise_peer import (
    ABORT,
    ACK,
    BLOCKED,
    DATA,
    DONE,
    ECHO,
    OPEN,
    PING,
    PONG,
    PUBLIC,
    READY,
    RESUME,
    RESUMED,
    RESUMING,
    REVERSE,
    SHARED,
    SPARES,
    STANDBY,
    payload_of,
    terms_of,
)
from resumable_flow import FIRST_LIMIT, LARGEST_DATA, Aborted, Cut, Flow, last_records, next_record, numbers
from resume_rig import CLASSICAL, INSTANCE, POST_QUANTUM, SECONDS, Connect, Tunnel, start
from running_daemons import BOB_KEY, public
from sockets import PATIENCE, in_background, read_exactly, reset

OTHER, APPLICATION_RESET, REVOKED, OVERLOADED, RETIRED, UNKNOWN_FLOW = 0, 2, 5, 7, 8, 10
MIB = 1 << 20
OPENERS, ANSWERERS = ["client", "relay", "connect"], ["server", "agent"]
DAEMONS = ["client", "relay", *ANSWERERS]


def roles(names):
    return pytest.mark.parametrize("role", names)


def converse(flow, application):
    flow.write(b"there")
    assert read_exactly(application, 5) == b"there"
    before = len(flow.input)
    application.sendall(b"back")
    assert flow.read(before + 4)[before:] == b"back"
    flow.echo()


def close_cleanly(flow, application):
    application.shutdown(socket.SHUT_WR)
    flow.finish()
    assert application.recv(1) == b""


def expect_reset(application):
    with pytest.raises(ConnectionResetError):
        while application.recv(MIB):
            pass


def abort_reason(link):
    """Skips whatever comes before the ABORT."""
    with pytest.raises(Aborted) as aborted:
        while True:
            next_record(link)
    link.close()
    return aborted.value.reason


def expect_unknown(link, request):
    link.send(RESUME, request)
    assert link.receive() == (ABORT, bytes([UNKNOWN_FLOW]))
    link.close()


def flip(data, index):
    changed = bytearray(data)
    changed[index] ^= 1
    return bytes(changed)


@contextlib.contextmanager
def bystander(program, **terms):
    """Another flow, which must stay on its wire and close cleanly, whatever happens meanwhile."""
    flow, application = program.flow(**terms)
    converse(flow, application)
    yield
    converse(flow, application)
    close_cleanly(flow, application)


# Agreement


def test_a_server_agrees_to_the_shorter_time_and_keeps_its_instance(stack):
    server = Tunnel(stack, "server")
    seconds, instance = server.link(seconds=7).their_terms()
    assert (seconds, len(instance)) == (7, 16)
    assert server.link(CLASSICAL, seconds=2**32 - 1).their_terms() == (24 * 3600, instance)
    server.daemon.upgrade()
    assert server.link().their_terms() == (SECONDS, instance)
    server.daemon.stop()
    assert Tunnel(stack, "server").link().their_terms()[1] != instance


def test_when_resume_is_not_agreed(stack):
    terms = terms_of(SECONDS, INSTANCE)
    server = Tunnel(stack, "server")
    assert server.handshake(CLASSICAL, terms + b"more").their_features() == CLASSICAL
    assert server.handshake(CLASSICAL, terms[:-1]).their_features() == ECHO
    assert server.handshake(CLASSICAL, terms_of(0, INSTANCE)).their_features() == ECHO
    assert server.handshake(RESUMING, terms).their_features() == 0
    server.daemon.tunnels[0]["resume_timeout"] = 0
    server.daemon.reload()
    assert server.handshake(CLASSICAL, terms).their_features() == ECHO
    agent = ECHO | SPARES | REVERSE
    assert Tunnel(stack, "relay", SHARED).handshake(agent | RESUMING, terms).their_features() == agent


def test_a_client_fails_the_handshake_on_bad_terms(stack):
    client = Tunnel(stack, "client")
    for features, terms in (
        (CLASSICAL, terms_of(SECONDS, INSTANCE)[:-1]),
        (CLASSICAL, terms_of(0, INSTANCE)),
        (CLASSICAL, terms_of(SECONDS + 1, INSTANCE)),
        (RESUMING, terms_of(SECONDS, INSTANCE)),
    ):
        application = client.call()
        link = client.wire().accept(payload_of(0, features) + terms)
        assert link.their_terms()[0] == SECONDS
        assert link.is_closed()
        expect_reset(application)


@roles(["client", "connect"])
def test_a_flow_goes_on_without_resume_if_the_server_lacks_it(stack, role):
    client = start(stack, role)
    application = client.call()
    link = client.handshake(0, b"")
    assert link.receive()[0] == OPEN
    link.send(READY)
    link.send(DATA, b"x")
    assert application.recv(1) == b"x"
    link.close()
    expect_reset(application)


# ECHO


@roles(["server", "relay", "agent"])
def test_a_spare_answers_a_token(stack, role):
    link = start(stack, role).link(spare=True)
    link.send(PING)
    link.send(PING, b"abcd")
    assert next_record(link) == (PONG, b"abcd")
    link.send(PING, b"abc")
    assert abort_reason(link) == OTHER


def test_an_open_that_nothing_answers_is_not_retried(stack):
    relay = Tunnel(stack, "relay", connect_timeout=1)
    links = [relay.link(), relay.link()]
    expect_reset(relay.call())
    for link in links:
        link.connection.shutdown(socket.SHUT_WR)
    assert sum(last_records(link).count(OPEN) for link in links) == 1


@roles(["client", "relay"])
def test_an_opener_leaves_a_wire_that_has_gone_silent(stack, role):
    program = start(stack, role)
    flow, application = program.flow()
    old = flow.link
    application.sendall(b"lost")
    assert next_record(old) == (DATA, b"lost")
    kind, token = old.receive()
    assert (kind, len(token)) == (PING, 4)
    flow.resume(program.link())
    assert ABORT not in last_records(old)
    assert flow.read(4) == b"lost"
    close_cleanly(flow, application)


# Resuming


@pytest.mark.parametrize(
    ("role", "mode", "features"),
    [
        *((role, PUBLIC, POST_QUANTUM) for role in OPENERS + ANSWERERS),
        *((role, SHARED, CLASSICAL) for role in ("client", "server", "connect")),
    ],
)
def test_each_byte_arrives_once_across_cuts(stack, role, mode, features):
    program = start(stack, role, mode)
    flow, application = program.flow(features=features)
    there, back, arrived = os.urandom(MIB), os.urandom(MIB), []
    writer = in_background(application.sendall, back)
    reader = in_background(lambda: arrived.append(read_exactly(application, len(there))))
    flow.output += there
    for records in 1, 2, 3, 4, 5, 6:
        flow.lose_after = records
        with pytest.raises(Cut):
            flow.run_until(lambda: False)
        if records % 2:
            # The wire ends within a record.
            flow.link.connection.sendall(flow.link.seal(DATA, b"never whole")[:-1])
            flow.cut()
        else:
            flow.link.input.close()
            reset(flow.link.connection)
        flow.resume(program.link(features))
    assert flow.attempt == 6
    flow.write(b"")
    assert flow.read(len(back)) == back
    writer.join()
    reader.join()
    assert arrived == [there]
    close_cleanly(flow, application)
    assert program.clean_ends(1) == [True]


@pytest.mark.parametrize(
    ("role", "upgrades"), [(role, False) for role in OPENERS + ANSWERERS] + [("server", True)]
)
@pytest.mark.parametrize("first_end", ["application", "peer"])
def test_a_cut_at_each_record_of_the_close_still_closes_cleanly(stack, role, upgrades, first_end):
    program = start(stack, role)
    for records in itertools.count():
        flow, application = program.flow()
        flow.lose_after = records
        flow.output += b"last"
        application.sendall(b"words")
        with contextlib.suppress(Cut):
            if first_end == "peer":
                flow.is_ending = True
                flow.run_until(lambda flow=flow: flow.acknowledged == 5)
            application.shutdown(socket.SHUT_WR)
            flow.run_until(lambda flow=flow: flow.has_end)
            flow.finish()
            break
        with contextlib.suppress(OSError):
            application.shutdown(socket.SHUT_WR)
        flow.cut()
        if upgrades:  # at some cuts the flow has no socket left, and waits only for DONE
            program.daemon.upgrade()
        # An opener does not come back once it has the answerer's DONE and the acknowledgement of its own.
        if flow.is_opener:
            is_over = flow.has_done and flow.is_done_acknowledged()
        else:
            is_over = flow.sent == 4 + 2 and flow.told[0] == 5 + 2
        if not is_over:
            flow.resume(program.link())
            flow.finish()
        assert flow.input == b"words"
        assert read_exactly(application, 4) == b"last" and application.recv(1) == b""
    assert records >= 8, "DATA, END, DONE and an ACK in each direction"
    assert program.clean_ends(records + 1) == [True] * (records + 1)


@roles(ANSWERERS)
def test_an_answerer_drops_an_older_wire_that_still_works(stack, role):
    program = start(stack, role)
    flow, application = program.flow()
    old = flow.link
    flow.resume(program.link(spare=True))
    with contextlib.suppress(ConnectionError):
        old.send(DATA, b"stale")
    assert ABORT not in last_records(old)
    converse(flow, application)
    close_cleanly(flow, application)


@roles(DAEMONS)
def test_a_waiting_flow_is_counted_and_outlasts_an_upgrade(stack, role):
    tunnel = Tunnel(stack, role)
    flow, application = tunnel.flow()
    converse(flow, application)
    application.sendall(b"kept")
    assert next_record(flow.link) == (DATA, b"kept")
    flow.cut()
    tunnel.await_waiting(1)
    assert 'gcmcrypt_connections_waiting{tunnel="t"} 1' in tunnel.daemon.metrics()
    tunnel.daemon.upgrade()
    assert (tunnel.status()["connections"], tunnel.status()["waiting"]) == (1, 1)

    flow.resume(tunnel.link())
    assert flow.read(8) == b"backkept"
    converse(flow, application)
    tunnel.await_waiting(0)
    assert [each["resumes"] for each in tunnel.status()["connection_list"]] == [1]
    expected = {"connections_waiting": 0, "resumes_total": 1, "connections_total": 1}
    assert {f'gcmcrypt_{name}{{tunnel="t"}} {n}' for name, n in expected.items()} <= {
        *tunnel.daemon.metrics()
    }
    close_cleanly(flow, application)
    assert tunnel.clean_ends(1) == [True]
    assert [tunnel.logged(field) for field in ("resumes", "sent", "received")] == [["1"], ["12"], ["10"]]


@roles(DAEMONS)
def test_a_stalled_reader_does_not_stop_the_other_direction(stack, role):
    flow, application = start(stack, role).flow()
    while flow.position == len(flow.output):
        assert len(flow.output) < 64 * MIB
        flow.output += bytes(MIB)
        before = None
        while before != flow.position:
            before = flow.position
            flow.echo()
    back = os.urandom(4 * FIRST_LIMIT)
    in_background(application.sendall, back)
    assert flow.read(len(back)) == back


@roles(OPENERS)
def test_a_link_that_is_refused_leaves_the_flow_waiting(stack, role):
    program = start(stack, role)
    flow, application = program.flow()
    flow.cut()
    for reason in OVERLOADED, RETIRED:
        link = program.link()
        flow.take_request(link)
        link.send(ABORT, bytes([reason]))
        link.close()
    flow.resume(program.link())
    assert flow.attempt == 3
    converse(flow, application)


# Flows that end


@roles(OPENERS + ANSWERERS)
def test_the_application_is_reset_when_the_time_runs_out(stack, role):
    program = start(stack, role)
    flow, application = program.flow(seconds=1)
    flow.cut()
    expect_reset(application)
    assert program.clean_ends(1) == [False]
    if not program.opens:
        link = program.link()
        expect_unknown(link, flow.request(link))


@roles(OPENERS)
@pytest.mark.parametrize("reason", [UNKNOWN_FLOW, REVOKED])
def test_an_opener_gives_up_a_flow_that_is_unknown_or_revoked(stack, role, reason):
    program = start(stack, role)
    flow, application = program.flow()
    flow.cut()
    link = program.link()
    flow.take_request(link)
    link.send(ABORT, bytes([reason]))
    expect_reset(application)


@roles(["client", "connect"])
def test_a_client_gives_up_when_its_server_has_restarted(stack, role):
    client = start(stack, role)
    flow, application = client.flow(features=CLASSICAL)
    flow.cut()
    link = client.link(CLASSICAL, instance=os.urandom(16))
    expect_reset(application)
    assert RESUME not in last_records(link)


@roles(ANSWERERS)
def test_an_answerer_does_not_wait_before_ready_is_acknowledged(stack, role):
    program = start(stack, role)
    link = program.link()
    link.send(OPEN, b"\0")
    assert next_record(link)[0] == READY
    link.close()
    expect_reset(program.target.accept())


@roles(DAEMONS)
def test_an_abort_without_a_wire_is_delivered_by_resuming(stack, role):
    tunnel = Tunnel(stack, role)
    flow, application = tunnel.flow()
    flow.cut()
    tunnel.await_waiting(1)
    reset(application)
    if not tunnel.opens:
        tunnel.await_waiting(0)
    flow.resume(tunnel.link())
    assert abort_reason(flow.link) == APPLICATION_RESET


def test_a_client_resumes_for_an_application_that_was_reset_before_ready(stack):
    tunnel = Tunnel(stack, "client")
    application = tunnel.call()
    application.sendall(bytes(FIRST_LIMIT + 1000))
    link = tunnel.link()
    assert next_record(link)[0] == OPEN
    flow = Flow(link, is_opener=False)
    flow.id, flow.secret, flow.acknowledges, flow.window = os.urandom(16), os.urandom(32), False, 0
    flow.read(FIRST_LIMIT)
    reset(application)
    flow.echo()  # a PING makes the client look for a reset
    link.send(READY, flow.id + flow.secret)
    flow.cut()
    flow.window = FIRST_LIMIT
    flow.resume(tunnel.link())
    assert abort_reason(flow.link) == APPLICATION_RESET


def is_in_memory(pid, secret):
    with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for span, access, *_ in map(str.split, maps):
            start, end = (int(address, 16) for address in span.split("-"))
            # Anything larger is a sanitizer's shadow.
            if access == "rw-p" and end - start < 128 * MIB:
                with contextlib.suppress(OSError):
                    if secret in os.pread(memory.fileno(), end - start, start):
                        return True
    return False


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may read the daemon's memory")
def test_a_finished_flows_secret_is_wiped_when_its_time_is_up(stack):
    server = Tunnel(stack, "server")
    flow, application = server.flow(seconds=1)
    assert is_in_memory(server.daemon.pid, flow.secret)
    reset(application)
    with pytest.raises(Aborted):
        flow.run_until(lambda: False)
    reset(flow.link.connection)  # so the server cannot know that its ABORT was read
    assert server.clean_ends(1) == [False]
    wait_until(lambda: not is_in_memory(server.daemon.pid, flow.secret))


@roles(["server", "relay"])
def test_revoking_a_key_ends_its_waiting_flow(stack, role):
    tunnel = Tunnel(stack, role)
    flow, application = tunnel.flow()
    flow.cut()
    tunnel.await_waiting(1)
    tunnel.daemon.tunnels[0]["peers"] = [public(BOB_KEY)]
    tunnel.daemon.reload()
    expect_reset(application)
    tunnel.await_waiting(0)


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM], ids=["HUP", "TERM"])
def test_connect_aborts_on_a_signal(stack, number):
    program = Connect(stack)
    flow, application = program.flow()
    program.runs[0].send_signal(number)
    abort_reason(flow.link)
    expect_reset(application)
    assert program.runs[0].wait(PATIENCE) != 0


# Bad input


@roles(ANSWERERS)
@pytest.mark.parametrize("is_waiting", [False, True], ids=["wired", "waiting"])
def test_a_bad_resume_leaves_the_flow_alone(stack, role, is_waiting):
    program = start(stack, role)
    with bystander(program):
        flow, application = program.flow()
        recorded = flow.resume(program.link())
        converse(flow, application)
        if is_waiting:
            flow.cut()

        # One bit of each field in turn: the id, attempt, received, limit, and both ends of the MAC.
        for index in 0, 16, 31, 39, 40, 71:
            link = program.link()
            expect_unknown(link, flip(flow.request(link), index))
        expect_unknown(program.link(), recorded)
        # The MAC of another link, with an attempt that is not used up.
        expect_unknown(program.link(), flow.request(flow.link))
        link = program.link()
        expect_unknown(link, flow.request(link, attempt=flow.attempt))

        # These know the secret. Their high attempts must not count against the flow's own next one.
        strangers = [{"features": CLASSICAL}]
        if role != "agent":  # for which another instance means that its relay has restarted
            strangers.append({"instance": os.urandom(16)})
        for stranger in strangers + ([{"key": BOB_KEY}] if role == "server" else []):
            link = program.link(**stranger)
            expect_unknown(link, flow.request(link, attempt=2**64 - 1))

        if not is_waiting:
            converse(flow, application)
        flow.resume(program.link())
        converse(flow, application)
        close_cleanly(flow, application)


def test_a_flow_does_not_resume_in_another_tunnel_with_the_same_keys(stack):
    server = Tunnel(stack, "server")
    server.daemon.tunnels.append(server.daemon.tunnels[0] | {"name": "other", "service": "other"})
    server.daemon.reload()
    flow, application = server.flow()
    link = server.link(service="other")
    expect_unknown(link, flow.request(link))
    converse(flow, application)


def test_a_flow_that_has_become_post_quantum_stays_so(stack):
    server = Tunnel(stack, "server")
    flow, application = server.flow(features=CLASSICAL)
    flow.resume(server.link(POST_QUANTUM))
    link = server.link(CLASSICAL)
    expect_unknown(link, flow.request(link))
    converse(flow, application)


def test_forged_resumes_leave_nothing_behind(stack):
    server = Tunnel(stack, "server")
    with bystander(server):
        descriptors = server.daemon.descriptors()
        for _ in range(100):
            expect_unknown(server.link(CLASSICAL), os.urandom(72))
        wait_until(lambda: server.daemon.descriptors() <= descriptors)
        wait_until(lambda: server.daemon.holds() == 1)


def test_a_relay_does_not_resume_on_another_agents_spare(stack):
    relay = Tunnel(stack, "relay")
    flow, application = relay.flow()
    other = relay.link(key=BOB_KEY)
    flow.cut()
    relay.await_waiting(1)
    flow.resume(relay.link())
    converse(flow, application)
    other.connection.shutdown(socket.SHUT_WR)
    assert RESUME not in last_records(other)


@pytest.mark.parametrize(
    "change", [{"features": CLASSICAL}, {"instance": bytes(16)}], ids=["weaker", "restarted"]
)
def test_a_relay_gives_up_when_the_agents_spare_does_not_fit(stack, change):
    relay = Tunnel(stack, "relay")
    flow, application = relay.flow()
    flow.cut()
    unfit = relay.link(**change)
    expect_reset(application)
    assert RESUME not in last_records(unfit)


@roles(["client", "connect"])
def test_a_client_does_not_resume_a_post_quantum_flow_on_a_classical_link(stack, role):
    client = start(stack, role)
    flow, application = client.flow()
    flow.cut()
    assert RESUME not in last_records(client.link(CLASSICAL))
    flow.resume(client.link())
    converse(flow, application)


@roles(OPENERS)
def test_a_false_answer_to_a_resume_ends_the_flow(stack, role):
    program = start(stack, role)
    # Each cut casts doubt on the other wires to that peer, so only a program with two has a bystander here.
    others = {"relay": {"key": BOB_KEY}, "connect": {}}
    with bystander(program, **others[role]) if role in others else contextlib.nullcontext():
        for record in (
            lambda flow, link: (RESUMED, flip(flow.reply(link), -1)),
            lambda flow, link: (RESUMED, flow.reply(flow.link)),
            lambda flow, link: (RESUMED, flow.reply(link, (5, flow.told[1]))),
            lambda flow, link: (RESUMED, flow.reply(link, (3, flow.told[1]))),
            lambda flow, link: (RESUMED, flow.reply(link, (4, flow.told[1] - 1))),
            lambda flow, link: (DATA, b"before the answer"),
        ):
            flow, application = program.flow()
            converse(flow, application)
            flow.cut()
            link = program.link()
            flow.take_request(link)
            link.send(*record(flow, link))
            assert abort_reason(link) == OTHER
            with pytest.raises(ConnectionResetError):
                application.recv(1)


@roles(ANSWERERS)
def test_a_false_acknowledgement_in_a_resume_ends_the_flow(stack, role):
    program = start(stack, role)
    with bystander(program):
        for acknowledgement in (5, 2 * FIRST_LIMIT), (3, 2 * FIRST_LIMIT), (4, FIRST_LIMIT):
            flow, application = program.flow()
            converse(flow, application)
            flow.cut()
            link = program.link()
            link.send(RESUME, flow.request(link, acknowledgement=acknowledgement))
            assert abort_reason(link) == OTHER
            expect_reset(application)


# Each follows the acknowledgement of 4 bytes, which is all that was sent, with a limit of 65,540.
BAD_RECORDS = {
    "more than was sent": (ACK, numbers(5, 65540)),
    "far more than was sent": (ACK, numbers(2**64 - 1, 2**64 - 1)),
    "received goes back": (ACK, numbers(3, 65540)),
    "the limit goes back": (ACK, numbers(4, 65539)),
    "a short ACK": (ACK, numbers(4, 65540)[:-1]),
    "BLOCKED with a body": (BLOCKED, b"x"),
    "DONE before the ENDs": (DONE, b""),
    "RESUME within a flow": (RESUME, bytes(72)),
    "RESUMED that nothing asked for": (RESUMED, bytes(48)),
    "STANDBY within a flow": (STANDBY, b""),
}


@roles(OPENERS + ANSWERERS)
def test_a_bad_record_ends_its_flow_for_good(stack, role):
    program = start(stack, role)
    with bystander(program):
        for name, record in BAD_RECORDS.items():
            flow, application = program.flow()
            converse(flow, application)
            flow.link.send(*record)
            assert abort_reason(flow.link) == OTHER, name
            expect_reset(application)


@roles(DAEMONS)
def test_a_peer_that_ignores_the_limit_is_aborted(stack, role):
    program = start(stack, role)
    with bystander(program):
        flow, application = program.flow()
        with pytest.raises(Aborted) as aborted:
            for _ in range(64 * MIB // LARGEST_DATA):
                flow.link.send(DATA, bytes(LARGEST_DATA))
                flow.link.send(PING, b"sync")
                while next_record(flow.link)[0] != PONG:
                    pass
        assert aborted.value.reason == OTHER
        flow.link.close()
        expect_reset(application)


@roles(DAEMONS)
def test_a_peer_that_never_acknowledges_holds_bounded_memory(stack, role):
    tunnel = Tunnel(stack, role)
    with bystander(tunnel):
        flow, application = tunnel.flow()
        flow.acknowledges, flow.told = False, (0, 2**64 - 1)
        flow.link.send(ACK, numbers(*flow.told))
        application.setblocking(False)
        written, before = 0, None
        while before != (written, len(flow.input)):
            before = written, len(flow.input)
            if select.select([], [application], [], 0.3)[1]:
                written += application.send(bytes(MIB))
            flow.echo()
            # The daemon keeps all that it has sent. The sockets' buffers hold some more.
            assert len(flow.input) <= 16 * MIB + FIRST_LIMIT
            assert written <= 64 * MIB
        assert FIRST_LIMIT <= len(flow.input) < written

        other = tunnel.flow()
        converse(*other)
        flow.acknowledges = True
        assert flow.read(written) == bytes(written)

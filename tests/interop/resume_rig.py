"""A program in each role that can resume flows. The test is both its application and its peer."""

import contextlib
import os
import re
import socket
import subprocess

from daemons import Daemon, free_address, wait_until
from file_format import public_of
from noise_peer import ECHO, HYBRID, PUBLIC, RESUMING, REVERSE, SHARED, SPARES, STANDBY, Peer, terms_of
from resumable_flow import Flow, next_record
from running_daemons import ALICE_KEY, BOB_KEY, SERVER_KEY, SHARED_KEY, Target, public
from sockets import PATIENCE, connect

SECONDS, INSTANCE = 600, os.urandom(16)
CLASSICAL = ECHO | RESUMING
POST_QUANTUM = CLASSICAL | HYBRID


class Program:
    """What the roles share. `wires` is where a program that dials finds the test."""

    def __init__(self, stack, role, mode):
        self.stack, self.role, self.mode = stack, role, mode
        self.opens, self.dials = role in ("client", "relay", "connect"), role not in ("server", "relay")
        self.wires, self.port = Target(stack), free_address()

    def wire(self, key=None, service=""):
        connection = self.wires.accept() if self.dials else connect(self.port)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        own = SHARED_KEY if self.mode == SHARED else SERVER_KEY if self.dials else ALICE_KEY
        peer = Peer(connection, self.mode, key or own, service)
        self.stack.callback(peer.close)
        return peer

    def handshake(self, features, terms, **identity):
        if not self.dials:
            server = public_of(SERVER_KEY) if self.mode == PUBLIC else None
            return self.wire(**identity).connect_with(features, server, terms=terms)
        while True:
            # On a busy machine the program may have dialled in doubt, and given that wire up.
            with contextlib.suppress(EOFError, ConnectionError):
                return self.wire(**identity).accept_with(features, terms=terms)

    def link(self, features=POST_QUANTUM, seconds=SECONDS, instance=INSTANCE, spare=False, **identity):
        """A link on which the opener's next record is OPEN or RESUME."""
        if self.role in ("relay", "agent"):
            features, spare = features | REVERSE, True
        link = self.handshake(features | (SPARES if spare else 0), terms_of(seconds, instance), **identity)
        assert link.their_features() & features == features
        if spare and self.dials:
            assert link.receive() == (STANDBY, b"")
            link.send(STANDBY)
        elif spare:
            link.send(STANDBY)
            assert next_record(link) == (STANDBY, b"")
        return link

    def flow(self, **terms):
        """An open flow that both ends would resume, and its application's socket."""
        if self.opens:
            application = self.call()
            flow = Flow.answer(self.link(**terms))
        else:
            flow = Flow.open(self.link(**terms))
            application = self.target.accept()
        flow.echo()
        return flow, application


class Tunnel(Program):
    """A daemon with one tunnel. A server or relay admits Alice, whom the test plays by default, and Bob."""

    def __init__(self, stack, role, mode=PUBLIC, **more):
        super().__init__(stack, role, mode)
        self.target, self.entrance = Target(stack), free_address()
        table = {
            "client": {"listen": self.entrance, "connect": self.wires.address},
            "server": {"listen": self.port, "connect": self.target.address},
            "agent": {"relay": self.wires.address, "connect": self.target.address, "spare_connections": 1},
            "relay": {"listen": self.port, "expose": self.entrance},
        }[role] | {"name": "t", "mode": role, "heartbeat": 300}
        if self.dials:
            table["resume_timeout"] = SECONDS
        if mode == PUBLIC and self.dials:
            table |= {"keys": ["alice.key"], "peers": [public(SERVER_KEY)]}
        elif mode == PUBLIC:
            table |= {"keys": ["server.key"], "peers": [public(ALICE_KEY), public(BOB_KEY)]}
        settings = {"log_connections": True, "metrics": free_address()}
        self.daemon = Daemon(stack, role, table | more, settings=settings)

    def call(self):
        return self.stack.enter_context(connect(self.entrance))

    def status(self):
        return self.daemon.status()["tunnels"][0]

    def await_waiting(self, count):
        wait_until(lambda: self.status()["waiting"] == count)

    def logged(self, field):
        return re.findall(rf"connection: .*\b{field}=(\w+)", self.daemon.log())

    def clean_ends(self, count):
        """Whether each of so many flows closed cleanly, once they have ended."""
        wait_until(lambda: len(self.logged("outcome")) >= count)
        return [outcome == "clean" for outcome in self.logged("outcome")]


class Connect(Program):
    """A run of `gcmcrypt connect` for each flow, on a TCP socket as under inetd, so that a reset shows."""

    def __init__(self, stack, mode=PUBLIC):
        super().__init__(stack, "connect", mode)
        self.runs = []

    def call(self):
        keys = ["shared.key"] if self.mode == SHARED else ["alice.key", "--peer", public(SERVER_KEY)]
        command = ["gcmcrypt", "connect", "--resume", f"{SECONDS}s", "-k", *keys, self.wires.address]
        inetd = Target(self.stack)
        application = self.stack.enter_context(connect(inetd.address))
        with inetd.listener.accept()[0] as own:
            run = self.stack.enter_context(subprocess.Popen(command, stdin=own, stdout=own))
        self.stack.callback(run.kill)
        self.runs.append(run)
        return application

    def clean_ends(self, count):
        return [run.wait(PATIENCE) == 0 for run in self.runs[-count:]]


def start(stack, role, mode=PUBLIC):
    return Connect(stack, mode) if role == "connect" else Tunnel(stack, role, mode)

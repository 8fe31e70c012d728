"""Scripted applications for the two ends of a tunnel.

    apps.py serve ADDRESS ACTION...         runs the actions on each connection that it accepts
    apps.py call ADDRESS ACTION...          runs them on one connection
    apps.py crowd ADDRESS COUNT ACTION...   makes COUNT connections, and runs each action on all of them

Each connection ends in one line, "OUTCOME after N bytes". The outcome is "eof" or "reset" if the peer ended
it so, and otherwise "done". An action is NAME or NAME=VALUE; the methods of Script are the actions.
"""

import os
import random
import socket
import sys
import time

from sockets import PATIENCE, connect, in_background, listen, read_exactly, reset, say

# A prime length, so that no lost or repeated piece of a stream leaves the rest in step.
PERIOD = 1_000_003
PATTERN = random.Random(1).randbytes(PERIOD) * 2
PIECE = 1 << 18


def pattern(offset, size):
    return PATTERN[offset % PERIOD : offset % PERIOD + size]


def wait_for_file(name):
    deadline = time.monotonic() + PATIENCE
    while not os.path.exists(name):
        assert time.monotonic() < deadline, f"{name} never appeared"
        time.sleep(0.01)


class Script:
    def __init__(self, connection):
        self.connection = connection
        self.sent = 0
        self.received = 0
        self.outcome = "done"

    def run(self, action):
        name, *value = action.split("=", 1)
        try:
            if self.outcome != "reset":
                getattr(self, name)(*value)
        except (ConnectionResetError, BrokenPipeError):
            self.outcome = "reset"

    def close(self):
        say(f"{self.outcome} after {self.received} bytes")
        self.connection.close()

    def pieces(self, size=sys.maxsize):
        while size > 0:
            piece = self.connection.recv(min(size, PIECE))
            if not piece:
                self.outcome = "eof"
                return
            self.received += len(piece)
            size -= len(piece)
            yield piece

    def send(self, size):
        """Sends the next bytes of the pattern."""
        end = self.sent + int(size)
        while self.sent < end:
            self.sent += self.connection.send(pattern(self.sent, min(PIECE, end - self.sent)))

    def read(self, size=sys.maxsize):
        """Reads so many bytes, or to the end, and checks that they are the pattern."""
        for piece in self.pieces(int(size)):
            assert piece == pattern(self.received - len(piece), len(piece)), "wrong bytes"

    def sip(self, count):
        """Reads slowly, for a tenth of a second for each count."""
        for _ in range(int(count)):
            self.read(30_000)
            time.sleep(0.1)

    def swap(self, size):
        """Sends and then ends, while it reads to the end."""

        def send_and_end():
            self.send(size)
            self.end()

        sender = in_background(send_and_end)
        self.read()
        sender.join()

    def chat(self, until):
        """Sends pieces and reads each one's echo, until a file appears."""
        while not os.path.exists(until) and self.outcome == "done":
            size = random.choice([1, 100, 5000, 70000])
            self.send(size)
            self.read(size)

    def echo(self):
        for piece in self.pieces():
            self.connection.sendall(piece)

    def discard(self):
        for _ in self.pieces():
            pass

    def write(self, text):
        """Sends text in which \\n and \\xNN are escapes."""
        self.connection.sendall(text.encode().decode("unicode_escape").encode("latin-1"))

    def upload(self, name):
        with open(name, "rb") as file:
            self.connection.sendall(file.read())

    def show(self):
        """Prints what comes, up to the end."""
        for piece in self.pieces():
            sys.stdout.buffer.write(piece)
        sys.stdout.buffer.flush()

    def proxy(self):
        """Reads a PROXY v2 header and prints it."""
        header = read_exactly(self.connection, 16)
        assert header[:12] == b"\r\n\r\n\0\r\nQUIT\n"
        body = read_exactly(self.connection, int.from_bytes(header[14:], "big"))
        if header[12:] == b"\x20\0\0\0":  # LOCAL
            return say("proxy unknown")
        assert header[12] == 0x21
        family, size = {0x11: (socket.AF_INET, 4), 0x21: (socket.AF_INET6, 16)}[header[13]]
        assert len(body) == 2 * size + 4
        hosts = [socket.inet_ntop(family, body[i * size :][:size]) for i in (0, 1)]
        ports = [int.from_bytes(body[2 * size + 2 * i :][:2], "big") for i in (0, 1)]
        say(f"proxy {hosts[0]} {ports[0]} to {hosts[1]} {ports[1]}")

    def port(self):
        say(f"port {self.connection.getsockname()[1]}")

    def end(self):
        self.connection.shutdown(socket.SHUT_WR)

    def reset(self):
        reset(self.connection)

    def say(self, text):
        say(text)

    def sleep(self, seconds):
        time.sleep(float(seconds))

    def wait(self, name):
        """Waits for a file to appear."""
        wait_for_file(name)


def perform(connections, actions):
    scripts = [Script(connection) for connection in connections]
    for action in actions:
        for script in scripts[:1] if action.startswith("say=") else scripts:
            script.run(action)
    for script in scripts:
        script.close()


def main(verb, address, *actions):
    if verb == "call":
        perform([connect(address)], actions)
    elif verb == "crowd":
        perform([connect(address) for _ in range(int(actions[0]))], actions[1:])
    else:
        listener = listen(address, int(os.environ.get("BACKLOG", 1024)))
        say("listening")
        if gate := os.environ.get("ACCEPT_AFTER"):
            wait_for_file(gate)
        while True:
            connection, _ = listener.accept()
            say("accepted")
            in_background(perform, [connection], actions)


if __name__ == "__main__":
    main(*sys.argv[1:])

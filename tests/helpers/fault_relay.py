"""Stands on the wire between a tunnel's client and server, and damages one frame of each connection."""

import argparse
import contextlib
import itertools
import socket
import threading

from sockets import connect, in_background, listen, read_exactly, read_frame, reset, say

KEY_FRAME_SIZE = 1088 + 19
FAULTS = {
    "flip": "changes one bit",
    "drop": "leaves the frame out",
    "repeat": "sends it twice",
    "reorder": "sends it after the next",
    "cut": "closes both sides cleanly before it",
    "truncate": "closes both sides cleanly in the middle of it",
    "reset": "resets both sides before it",
    "silence": "passes nothing more either way, and keeps both sides open",
    "dribble": "passes every frame whole, but its first and last bytes in writes of their own",
}


class Wire:
    def __init__(self, client, options):
        self.options = options
        self.sides = [client, connect(options.server)]
        self.silent = False
        for side in self.sides:
            side.settimeout(None)
            side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def run(self):
        upward = in_background(self.pump, *self.sides, "up")
        self.pump(*reversed(self.sides), "down")
        upward.join()
        for side in self.sides:
            side.close()

    def write(self, sink, data, direction):
        if self.silent:
            threading.Event().wait()
        if direction == "up" and self.options.record:
            with open(self.options.record, "ab") as file:
                file.write(data)
        dribbles = self.options.fault == "dribble"
        for piece in [data[:1], data[1:-1], data[-1:]] if dribbles else [data]:
            sink.sendall(piece)

    def pump(self, source, sink, direction):
        with contextlib.suppress(EOFError, OSError):
            if direction == "up":
                self.write(sink, read_exactly(source, 6), direction)
            for number in itertools.count():
                frame = read_frame(source)
                if (direction, number, len(frame)) == ("up", 1, KEY_FRAME_SIZE):
                    self.write(sink, frame, direction)
                    frame = read_frame(source)
                if direction == self.options.direction and number == self.options.frame:
                    frame = self.damage(frame, source, sink)
                self.write(sink, frame, direction)
        with contextlib.suppress(OSError):
            self.write(sink, b"", direction)
            sink.shutdown(socket.SHUT_WR)

    def damage(self, frame, source, sink):
        fault = self.options.fault
        say(f"fault: {fault}")
        if fault == "flip":
            return frame[:-1] + bytes([frame[-1] ^ 1])
        if fault == "drop":
            return b""
        if fault == "repeat":
            return frame + frame
        if fault == "reorder":
            return read_frame(source) + frame
        if fault == "truncate":
            sink.sendall(frame[: len(frame) // 2])
        if fault in ("cut", "truncate", "reset"):
            for side in self.sides:
                # This also wakes the other thread, whose read would keep the socket open.
                side.shutdown(socket.SHUT_RD if fault == "reset" else socket.SHUT_RDWR)
                if fault == "reset":
                    reset(side)
            raise EOFError
        self.silent = fault == "silence"
        return frame


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("listen")
    parser.add_argument("server")
    parser.add_argument("--fault", choices=FAULTS, help="; ".join(f"{k} {v}" for k, v in FAULTS.items()))
    parser.add_argument("--direction", choices=["up", "down"], default="up", help="up is to the server")
    parser.add_argument(
        "--frame", type=int, default=3, help="0 is the handshake, and 1 OPEN or READY; KEY has no number"
    )
    parser.add_argument("--record", metavar="FILE", help="append what goes to the server")
    options = parser.parse_args()
    listener = listen(options.listen)
    say("listening")
    while True:
        in_background(Wire(listener.accept()[0], options).run)


if __name__ == "__main__":
    main()

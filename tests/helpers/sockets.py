"""Sockets by the addresses that gcmcryptd uses: host:port, [IPv6]:port and unix:/path."""

import socket
import struct
import threading

PATIENCE = 60


def parse(address):
    if address.startswith("unix:"):
        return socket.AF_UNIX, address[5:]
    host, port = address.rsplit(":", 1)
    return socket.AF_INET6 if host.startswith("[") else socket.AF_INET, (host.strip("[]"), int(port))


def listen(address, backlog=1024):
    family, where = parse(address)
    return socket.create_server(where, family=family, backlog=backlog)


def connect(address):
    family, where = parse(address)
    connection = socket.socket(family)
    connection.connect(where)
    connection.settimeout(PATIENCE)
    return connection


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def read_exactly(connection, size):
    """Raises EOFError if the stream ends first."""
    data = bytearray()
    while len(data) < size:
        piece = connection.recv(size - len(data))
        if not piece:
            raise EOFError(f"the stream ended after {len(data)} of {size} bytes")
        data += piece
    return bytes(data)


def read_frame(connection):
    """A tunnel's frame, with its length."""
    length = read_exactly(connection, 2)
    return length + read_exactly(connection, int.from_bytes(length, "big"))


def socks_request(host, port):
    """SOCKS5's greeting, and behind it a CONNECT to a name."""
    name = host.encode()
    return b"\5\1\0\5\1\0\3" + bytes([len(name)]) + name + port.to_bytes(2, "big")


def socks_reply(connection):
    """Reads the answers to both, and returns the second's code."""
    answers = read_exactly(connection, 12)
    assert answers[:3] + answers[4:] == b"\5\0\5\0\1" + bytes(6), answers
    return answers[3]


def in_background(work, *arguments):
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def say(line):
    """One write, so that the lines of several threads stay whole."""
    print(line + "\n", end="", flush=True)

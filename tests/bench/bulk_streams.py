"""Usage: bulk_streams.py TARGET_PORT ENTRANCE_PORT STREAMS SECONDS

Sends as fast as it can through a tunnel to itself, and prints the bytes a second of each stream. Each end of
each stream has a thread. iperf3 has one for all, and so cannot keep a proxy's sockets full.
"""

import contextlib
import os
import socket
import sys
import threading
import time

from proxies import HOST

WARM_UP = 0.7


def main() -> None:
    target, entrance, streams, seconds = map(int, sys.argv[1:])
    data = bytes(2**20)
    counts = [0] * streams

    def send(connection: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection.sendall(data)

    def receive(connection: socket.socket, index: int) -> None:
        room = bytearray(len(data))
        while size := connection.recv_into(room):
            counts[index] += size

    with socket.create_server((HOST, target), backlog=streams) as listener:
        callers = [socket.create_connection((HOST, entrance)) for _ in range(streams)]
        for caller in callers:
            caller.sendall(b"x")
        readers = [listener.accept()[0] for _ in callers]
    for index, (caller, reader) in enumerate(zip(callers, readers, strict=True)):
        threading.Thread(target=receive, args=(reader, index)).start()
        threading.Thread(target=send, args=(caller,)).start()
    time.sleep(WARM_UP)
    print("started", flush=True)
    before, start = list(counts), time.monotonic()
    time.sleep(seconds)
    elapsed = time.monotonic() - start
    print(*((new - old) / elapsed for old, new in zip(before, counts, strict=True)), flush=True)
    os._exit(0)  # without waiting for the threads


if __name__ == "__main__":
    main()

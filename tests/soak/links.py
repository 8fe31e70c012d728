"""Loopback sockets for asyncio that tell a clean end from a reset, which its own streams do not."""

import asyncio
import socket

from sockets import reset

PIECE = 1 << 18


def reserve():
    """A bound socket. While it is open, its port goes to nobody who does not ask for it by number."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


async def ready(watch, unwatch, connection):
    event = asyncio.Event()
    watch(connection, event.set)
    try:
        await event.wait()
    finally:
        unwatch(connection)


async def readable(connection):
    loop = asyncio.get_running_loop()
    await ready(loop.add_reader, loop.remove_reader, connection.fileno())


async def writable(connection):
    loop = asyncio.get_running_loop()
    await ready(loop.add_writer, loop.remove_writer, connection.fileno())


async def serve(place, on_link):
    """Listens on a reserved port until it is cancelled."""
    with socket.create_server(place.getsockname(), backlog=1024) as listener:
        listener.setblocking(False)
        while True:
            await readable(listener)
            on_link(Link(listener.accept()[0]))


async def dial(place):
    link = Link(socket.socket())
    try:
        await asyncio.get_running_loop().sock_connect(link.socket, place.getsockname())
    except BaseException:
        link.socket.close()
        raise
    return link


class Link:
    """Leaving its `with` resets it, unless it has been closed."""

    def __init__(self, connection):
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = connection
        self.write_error = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.socket.fileno() >= 0:
            reset(self.socket)

    async def read(self, size=PIECE):
        """Returns nothing at a clean end, and raises OSError at any other."""
        await readable(self.socket)
        piece = self.socket.recv(size)
        # The kernel tells of a reset once. If a write heard it, a read finds only an end.
        if not piece and isinstance(self.write_error, ConnectionResetError):
            raise self.write_error
        return piece

    async def write(self, data):
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[self.socket.send(rest) :]
            except BlockingIOError:
                await writable(self.socket)
            except OSError as error:
                self.write_error = error
                raise

    def end(self):
        self.socket.shutdown(socket.SHUT_WR)

    def close(self):
        self.socket.close()


async def side_by_side(*jobs):
    """Waits for all, and returns the first OSError or None. Any other error ends them all, and is raised."""

    async def error_of(job):
        try:
            await job
        except OSError as error:
            return error

    tasks = [asyncio.create_task(error_of(job)) for job in jobs]
    try:
        return next(filter(None, await asyncio.gather(*tasks)), None)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

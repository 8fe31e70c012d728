"""A UDP tunnel, whose sources come and go, and the verdict on what they send and hear."""

import asyncio
import os
import random
import socket

from routes import Route

WRONG_DATAGRAM = "a datagram was changed, repeated or misdirected"
LARGEST = 65_507


class UdpRoute(Route):
    def __init__(self, ledger):
        super().__init__("udp", shared=False, failover=True)
        self.ledger = ledger
        self.under_way = set()  # to the target
        self.sent = self.answered = self.excused = 0

    def table(self, mode):
        # Few sources, so that they give way as well as grow idle.
        values = super().table(mode) | {"idle_timeout": 2, "max_connections": 20}
        if mode == "client":
            return values | {"listen": f"udp:{values['listen']}"}
        return values | {"connect": f"udp:{values['connect'][-1]}"}

    async def run_target(self):
        loop = asyncio.get_running_loop()
        with socket.socket(type=socket.SOCK_DGRAM) as target:
            target.setblocking(False)
            target.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
            target.bind(self.target.getsockname())
            while True:
                data, sender = await loop.sock_recvfrom(target, LARGEST + 1)
                if self.take(data, self.under_way, "the target"):
                    await loop.sock_sendto(target, data, sender)

    def take(self, data, expected, who):
        if data not in expected:
            self.ledger.fail(WRONG_DATAGRAM, f"{who} got {len(data)} bytes that it did not expect")
            return False
        expected.remove(data)
        self.ledger.bytes_checked += len(data)
        return True

    async def call(self):
        """One source sends a few datagrams. Any may be lost."""
        loop = asyncio.get_running_loop()
        sizes = [
            min(int(2 ** random.uniform(3, 17)), LARGEST),
            *[random.randrange(8, 1500)] * random.randrange(8),
        ]
        awaited = set(map(os.urandom, sizes))
        self.under_way |= awaited
        self.sent += len(awaited)
        with socket.socket(type=socket.SOCK_DGRAM) as source:
            source.setblocking(False)
            # An address of its own, since a late reply would rightly reach the next user of a port.
            source.bind((f"127.1.{random.randrange(256)}.{random.randrange(1, 255)}", 0))
            source.connect(self.client.getsockname())
            for data in awaited:
                source.send(data)
            try:
                while awaited:
                    data = await asyncio.wait_for(loop.sock_recv(source, LARGEST + 1), 2)
                    self.answered += self.take(data, awaited, "a source")
            except TimeoutError:
                self.ledger.events["source with a lost datagram"] += 1

    def excuse_losses(self):
        """After the upgrades, which on a busy machine pause the wire for long enough to cost datagrams."""
        self.excused = self.sent - self.answered

    def judge(self):
        print(f"datagrams: {self.sent} sent, and {self.answered} answered")
        if self.answered <= (self.sent - self.excused) / 2:
            self.ledger.fail("most datagrams were lost", f"{self.sent - self.answered} of {self.sent}")

"""What happens between the daemons: damage, stalls and strangers."""

import asyncio
import contextlib
import random

from exchanges import Exchange, Quit
from links import dial, side_by_side

FAULTS = ["flip", "cut", "drop", "reset", "repeat", "silence", "stall"]
LONGEST_STALL = 2
LOSSES = ["cut", "cut", "reset", "reset", "silence"]
# About what the handshake, OPEN or READY, END and DONE add to a stream.
OVERHEAD = 170


class Wire:
    """Carries one exchange, with one fault at one byte. If the stream is shorter, nothing happens."""

    def __init__(self, exchange, fault, ledger):
        self.exchange = exchange
        self.fault = fault
        self.ledger = ledger
        self.silent = False

    async def run(self, client, server_place):
        with client, await dial(server_place) as server:
            pumps = [(client, server, self.exchange.up), (server, client, self.exchange.down)]
            random.shuffle(pumps)
            source, sink, stream = pumps[0]
            position = self.position_in(stream)
            try:
                await side_by_side(self.pump(source, sink, position), self.pump(sink, source, -1))
            except Quit:
                if self.fault == "reset":
                    return
            client.close()
            server.close()

    def position_in(self, stream):
        # The opening and the closing get as many faults as all that lies between.
        in_closing = stream.size + OVERHEAD - random.randrange(100)
        anywhere = random.randrange(stream.size + 1)
        return random.choice([random.randrange(OVERHEAD), in_closing, anywhere, anywhere])

    async def pump(self, source, sink, position):
        try:
            while piece := await source.read():
                if 0 <= position < len(piece):
                    await sink.write(piece[:position])
                    rest = await self.damage(piece[position:])
                else:
                    rest = piece
                position -= len(piece)
                if not self.silent:
                    await sink.write(rest)
        finally:
            if not self.silent:
                with contextlib.suppress(OSError):
                    sink.end()

    async def damage(self, rest):
        self.ledger.events[f"wire {self.fault}"] += 1
        if self.fault == "stall":
            await asyncio.sleep(random.uniform(0, LONGEST_STALL))
            return rest
        self.exchange.disturb(f"wire {self.fault}")
        if self.fault == "flip":
            return bytes([rest[0] ^ 1 << random.randrange(8)]) + rest[1:]
        if self.fault == "drop":
            return rest[random.randint(1, len(rest)) :]
        if self.fault == "repeat":
            return rest + rest
        self.silent = self.fault != "cut"
        if self.fault != "silence":
            raise Quit
        return b""


class LostWire(Wire):
    """Carries whatever flows are opened or resumed on it, until it is lost. That excuses none of them."""

    def __init__(self, ledger):
        super().__init__(Exchange("nobody's", 0), random.choice(LOSSES), ledger)

    def position_in(self, stream):
        return int(2 ** random.uniform(10, 24))


async def send_junk(place, seconds):
    """Sends junk to a server or a SOCKS port, and stays until it is sent away or the time is up."""
    preamble = b"GCMT\1" + random.choice([b"\1", b"\2"])
    size = random.choice([0, 50, 98, 256, 65_535])
    frame = size.to_bytes(2, "big") + random.randbytes(size)
    junk = [b"", b"GET / HTTP/1.1\r\n\r\n", frame, preamble, preamble + frame, preamble + frame[:20]]
    junk += [b"\5", b"\5\1\0" + frame, b"\5\1\0\5\1\0\3" + frame[1:]]
    with contextlib.suppress(OSError, asyncio.TimeoutError), await dial(place) as link:
        await link.write(random.choice(junk))
        await asyncio.wait_for(link.read(), seconds)
        link.close()

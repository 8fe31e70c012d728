"""The two applications: what they send each other, and their verdict on what arrives."""

import asyncio
import random
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from apps import PERIOD, pattern
from links import PIECE, dial, side_by_side
from sockets import PATIENCE

WRONG_BYTE = "a wrong byte"
FALSE_END = "a cut stream ended cleanly"
LOST = "an undisturbed connection failed"
HUNG = "a connection hung"

UNCONFIRMED = "wire lost before the flow could resume"

LARGEST_RECORD = 65_518
LABEL_SIZE = 8


class Ledger:
    def __init__(self):
        self.exchanges = {}
        self.failures = defaultdict(list)
        self.events = Counter()
        self.bytes_checked = 0

    def fail(self, kind, detail):
        self.failures[kind].append(str(detail))
        if len(self.failures[kind]) <= 3:
            print(f"{kind}: {detail}", flush=True)


class Violation(Exception):
    """Its arguments are a kind and a detail."""


class Quit(Exception):
    """An application or the wire gives up on purpose."""


def mixed_size():
    kind = random.random()
    if kind < 0.005:
        return random.randrange(8 << 20, 24 << 20)
    if kind < 0.1:
        return random.choice([0, 1, 4, 16]) * LARGEST_RECORD + random.choice([0, 0, 1])
    return int(2 ** random.uniform(0, 20))


@dataclass
class Stream:
    """One direction. Each starts at a place of its own in the pattern, so none passes for another."""

    size: int = field(default_factory=mixed_size)
    start: int = field(default_factory=lambda: random.randrange(PERIOD))
    piece: int = PIECE
    seconds: float = 0  # over which the sender spreads it
    stall: float = 0  # before the receiver reads
    quits: bool = False  # the sender resets where it would have ended


@dataclass
class Exchange:
    route: str
    key_generation: int
    up: Stream = field(default_factory=Stream)
    down: Stream = field(default_factory=Stream)
    label: bytes = field(default_factory=lambda: random.randbytes(LABEL_SIZE))
    disturbance: str = ""  # set before it takes effect
    resumes: bool = False
    whole_ends: int = 0

    @property
    def is_whole(self):
        return self.whole_ends == 2

    def disturb(self, cause):
        self.disturbance = self.disturbance or cause


async def send(link, exchange, stream):
    began = time.monotonic()
    for offset in range(0, stream.size, stream.piece):
        await asyncio.sleep(began + stream.seconds * offset / stream.size - time.monotonic())
        await link.write(pattern(stream.start + offset, min(stream.piece, stream.size - offset)))
    if stream.quits:
        exchange.disturb("application reset")
        raise Quit
    link.end()


async def receive(link, stream, ledger):
    await asyncio.sleep(stream.stall)
    offset = 0
    while piece := await link.read():
        if piece != pattern(stream.start + offset, min(len(piece), stream.size - offset)):
            raise Violation(WRONG_BYTE, f"in the {len(piece)} from {offset}")
        offset += len(piece)
        ledger.bytes_checked += len(piece)
    if offset < stream.size or stream.quits:
        raise Violation(FALSE_END, f"after {offset} bytes")


async def confirm(link, exchange, is_caller):
    """The target, the caller and the target each send a byte. From the second on, the flow can resume."""
    for turn in range(3):
        if turn % 2 == is_caller:
            await link.write(b"!")
        elif (byte := await link.read(1)) != b"!":
            raise Violation(WRONG_BYTE if byte else FALSE_END, "before its stream")
        elif turn == 1:
            exchange.disturbance = ""


async def converse(link, exchange, outgoing, incoming, ledger):
    """Plays one end, and judges it."""
    limit = PATIENCE + max(stream.seconds + stream.stall for stream in (outgoing, incoming))
    who = "caller" if outgoing is exchange.up else "target"
    try:
        if exchange.resumes:
            await asyncio.wait_for(confirm(link, exchange, who == "caller"), limit)
        both = side_by_side(send(link, exchange, outgoing), receive(link, incoming, ledger))
        error = await asyncio.wait_for(both, limit)
    except Quit:
        return
    except asyncio.TimeoutError:
        return ledger.fail(HUNG, f"{who} of {exchange}")
    except Violation as violation:
        return ledger.fail(violation.args[0], f"{violation.args[1]}, at the {who} of {exchange}")
    except OSError as failure:
        error = failure
    if not error:
        exchange.whole_ends += 1
        link.close()
    elif not exchange.disturbance:
        ledger.fail(LOST, f"{error}, at the {who} of {exchange}")


async def ask_by_name(link, request):
    """Returns whether the relay granted it."""
    granted = b"\5\0\5\0\0\1" + bytes(6)
    cut = random.randrange(len(request))
    for piece in request[:cut], request[cut:]:
        await link.write(piece)
        await asyncio.sleep(random.uniform(0, 0.1))
    answers = b""
    while len(answers) < len(granted) and (piece := await link.read(len(granted) - len(answers))):
        answers += piece
    return answers == granted


async def call(place, exchange, ledger, socks_request=b""):
    """An exchange that fails before it has begun is caught at the end, as neither whole nor disturbed."""
    try:
        with await dial(place) as link:
            if socks_request and not await ask_by_name(link, socks_request):
                return
            await link.write(exchange.label)
            await converse(link, exchange, exchange.up, exchange.down, ledger)
    except ConnectionError:
        pass


async def answer(link, ledger):
    label = b""
    with link:
        while len(label) < LABEL_SIZE:
            try:
                piece = await asyncio.wait_for(link.read(LABEL_SIZE - len(label)), PATIENCE)
            except asyncio.TimeoutError:
                return ledger.fail(HUNG, "at the target, before its label")
            except OSError:
                return
            if not piece:
                return ledger.fail(FALSE_END, "at the target, before its label")
            label += piece
        if exchange := ledger.exchanges.get(label):
            await converse(link, exchange, exchange.down, exchange.up, ledger)
        else:
            ledger.fail(WRONG_BYTE, f"the target got the unknown label {label.hex()}")

"""Drives checked connections through a client and a server gcmcryptd on loopback, and disturbs them.

It fails on a wrong byte, a cut stream that ends cleanly, an undisturbed connection that fails, a connection
that hangs, and memory or descriptors that are not level. It takes gcmcrypt and gcmcryptd from PATH.
"""

import argparse
import asyncio
import contextlib
import itertools
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "helpers"))

from datagrams import UdpRoute
from exchanges import LOST, UNCONFIRMED, Exchange, Ledger, Stream, answer, call
from links import serve
from routes import HEARTBEAT, End, Route, comes_true
from sockets import PATIENCE
from wire import FAULTS, LostWire, Wire, send_junk

MOST_TASKS = 400
# Past the silence that ends a connection, and past the handshake's timeout.
LONGEST_WAIT = 6 * HEARTBEAT
# At this pace, a connection passes its first rekeying within a quarter of an hour.
RECORDS_A_SECOND = 80


class Soak:
    def __init__(self, options):
        self.options = options
        self.ledger = Ledger()
        self.calm = Route("calm", shared=False)
        self.restarted = Route("restarted", shared=True)
        self.rotated = [Route("rotated-shared", shared=True), Route("rotated-public", shared=False)]
        # Its wires are reused while its keys come and go.
        self.rotated.append(Route("rotated-spared", shared=False, spares=1))
        self.wired = [Route("wired-shared", True, has_wire=True), Route("wired-public", False, has_wire=True)]
        spared = [
            Route("spared", shared=False, spares=2),
            Route("failover", shared=True, spares=1, failover=True),
            Route("reverse", shared=False, spares=4, reverse=True, failover=True),
            Route("by-name", shared=False, spares=1, reverse=True, by_name=True),
        ]
        self.resuming = [
            Route("resuming", shared=True, resumes=True),
            Route("resuming-spared", shared=False, spares=2, resumes=True),
            Route("resuming-by-name", shared=False, spares=2, reverse=True, by_name=True, resumes=True),
        ]
        self.routes = [self.calm, self.restarted, *self.rotated, *self.wired, *spared, *self.resuming]
        self.udp = UdpRoute(self.ledger)
        self.daemons = []
        self.faults = itertools.cycle(FAULTS)
        self.wire_arrivals = {route: asyncio.Queue() for route in self.wired}
        self.tasks = set()
        self.target_is_down = False
        self.is_upgrading = True
        self.deadline = 0

    def spawn(self, job):
        task = asyncio.create_task(job)
        self.tasks.add(task)
        task.add_done_callback(self.reap)
        return task

    def reap(self, task):
        self.tasks.remove(task)
        if not task.cancelled() and task.exception():
            self.ledger.fail("the soak could not go on", f"{task.get_coro().__name__}: {task.exception()!r}")

    def time_left(self):
        return self.deadline - time.monotonic() if all(d.is_running() for d in self.daemons) else 0

    def some_seconds(self, most):
        return random.uniform(0, max(0, min(most, self.time_left())))

    async def pause(self, seconds):
        """Waits about so long, or less in a short run. Returns whether the run goes on."""
        seconds = min(seconds, self.options.duration / 8) * random.uniform(0.5, 1.5)
        await asyncio.sleep(min(seconds, self.time_left()))
        return self.time_left() > 0

    def disturb(self, route, cause, before_generation=sys.maxsize):
        for exchange in self.ledger.exchanges.values():
            if exchange.route == route.name and exchange.key_generation < before_generation:
                exchange.disturb(cause)

    def plan(self, route):
        exchange = Exchange(route.name, route.key_generation, resumes=route.resumes)
        if route.resumes:
            exchange.disturb(UNCONFIRMED)
        stream = random.choice([exchange.up, exchange.down])
        kind = random.random()
        if kind < 0.2:
            stream.seconds = self.some_seconds(LONGEST_WAIT)
            stream.piece = min(stream.piece, stream.size // 10 + 1)
        elif kind < 0.25:
            stream.stall = self.some_seconds(LONGEST_WAIT)
            self.ledger.events["application stall"] += 1
            # More than the kernel's buffers hold, so that the daemons must stop reading.
            if kind < 0.205:
                stream.size = 24 << 20
        elif kind < 0.3:
            stream.quits = True
        if route is self.restarted and self.target_is_down:
            exchange.disturb("target restart")
        return exchange

    def begin(self, route, exchange):
        # Here and not in its task, since a disturbance may come before that has begun.
        self.ledger.exchanges[exchange.label] = exchange
        self.spawn(call(route.client, exchange, self.ledger, route.socks_request))

    async def make_calls(self):
        size = int(self.options.duration * RECORDS_A_SECOND) * 16
        drips = [Stream(size, piece=16, seconds=self.options.duration) for _ in range(2)]
        self.begin(self.calm, Exchange(self.calm.name, 0, *drips))
        while await self.pause(1 / self.options.rate):
            if len(self.tasks) > MOST_TASKS:
                continue
            route = random.choice(self.routes)
            # An upgrade dials again for a handshake that is under way, and a wire expects one arrival a call.
            if route in self.wired and self.is_upgrading:
                continue
            exchange = self.plan(route)
            self.begin(route, exchange)
            if route in self.wired:
                # No other call begins meanwhile, so the next arrival is this exchange.
                link = await asyncio.wait_for(self.wire_arrivals[route].get(), PATIENCE)
                self.spawn(Wire(exchange, next(self.faults), self.ledger).run(link, route.server))

    async def make_datagrams(self):
        while await self.pause(2 / self.options.rate):
            self.spawn(self.udp.call())

    async def make_junk(self):
        while await self.pause(5 / self.options.rate):
            self.ledger.events["junk"] += 1
            places = [r.server for r in self.routes] + [r.client for r in self.routes if r.socks_request]
            self.spawn(send_junk(random.choice(places), self.some_seconds(LONGEST_WAIT)))

    async def run_target(self, route):
        """Resets its connections when it is cancelled."""
        links = {}

        def on_link(link):
            task = self.spawn(answer(link, self.ledger))
            links[task] = link
            task.add_done_callback(links.pop)

        try:
            await serve(route.target, on_link)
        finally:
            for task in links:
                # Not at once: a task that has not begun would never reset its link.
                asyncio.get_running_loop().call_soon(task.cancel)

    async def lose_wires(self, route):
        async def carry(link):
            # The server may have stopped.
            with contextlib.suppress(ConnectionError):
                await LostWire(self.ledger).run(link, route.server)

        async with asyncio.TaskGroup() as wires:
            await serve(route.wire, lambda link: wires.create_task(carry(link)))

    async def restart_target(self, targets):
        while await self.pause(15):
            self.ledger.events["target restart"] += 1
            self.target_is_down = True
            self.disturb(self.restarted, "target restart")
            targets[self.restarted].cancel()
            await asyncio.wait([targets[self.restarted]])
            await self.pause(1)
            targets[self.restarted] = asyncio.create_task(self.run_target(self.restarted))
            await asyncio.sleep(0)
            self.target_is_down = False

    async def reload(self, extra="", expected=0):
        for daemon in self.daemons:
            self.ledger.events["rejected reload" if expected else "reload"] += 1
            if (code := await daemon.change("reload", extra=extra)) != expected:
                self.ledger.fail("a reload went wrong", f"the {daemon.name}'s exited with {code}")

    async def rotate_keys(self):
        for route in itertools.cycle(self.rotated):
            await route.add_key()
            await self.reload()
            route.key_generation += 1
            await self.pause(3)
            await self.reload("unknown_key = 1\n", expected=2)
            self.ledger.events["key rotation"] += 1
            self.disturb(route, "key revoked", before_generation=route.key_generation)
            route.drop_old_keys()
            await self.reload()
            if not await self.pause(3):
                return
            self.ledger.events["SIGHUP"] += 1
            random.choice(self.daemons).process.send_signal(signal.SIGHUP)

    async def upgrade(self):
        """Only in the first quarter, since a new program would hide what the old one had leaked."""
        while (
            await self.pause(self.options.duration / 80) and self.time_left() > self.options.duration * 3 / 4
        ):
            await self.upgrade_one(random.choice(self.daemons), random.randint(1, 3))
        for daemon in self.daemons:
            await self.upgrade_one(daemon, threads=2)
        self.is_upgrading = False
        self.udp.excuse_losses()

    async def upgrade_one(self, daemon, threads):
        self.ledger.events["upgrade"] += 1
        if (code := await daemon.change("upgrade", threads)) != 0:
            self.ledger.fail("an upgrade went wrong", f"the {daemon.name}'s exited with {code}")

    async def watch(self):
        next_line = time.monotonic() + 60
        while self.time_left() > 0:
            for daemon in self.daemons:
                daemon.sample_memory()
            if time.monotonic() >= next_line:
                next_line += 60
                held = (
                    f"{d.name} {d.memory_samples[-1]:.1f} MiB, {d.descriptors()} fds" for d in self.daemons
                )
                print(f"{len(self.ledger.exchanges)} connections;", "; ".join(held), flush=True)
            await asyncio.sleep(min(1, self.options.duration / 40))

    async def run(self, stack):
        routes = [*self.routes, self.udp]
        for route in routes:
            await route.add_key()
            route.key_generation += 1
        targets = {route: asyncio.create_task(self.run_target(route)) for route in self.routes}
        targets[self.udp] = asyncio.create_task(self.udp.run_target())
        wires = [asyncio.create_task(serve(r.wire, self.wire_arrivals[r].put_nowait)) for r in self.wired]
        wires += [asyncio.create_task(self.lose_wires(route)) for route in self.resuming]
        # The server is first, so that it has a new key before the client uses it.
        self.daemons = [End(stack, self.options.daemon, mode, routes) for mode in ("server", "client")]
        for daemon in self.daemons:
            await asyncio.to_thread(daemon.count_idle_descriptors)
        self.deadline = time.monotonic() + self.options.duration
        for job in self.watch, self.make_calls, self.make_junk, self.rotate_keys, self.upgrade:
            self.spawn(job())
        self.spawn(self.make_datagrams())
        self.spawn(self.restart_target(targets))
        while self.time_left() > 0:
            await asyncio.sleep(min(1, self.time_left()))
        if not await comes_true(lambda: not self.tasks, 2 * PATIENCE):
            self.ledger.fail("the soak could not go on", f"{len(self.tasks)} tasks never ended")
        self.udp.judge()
        self.judge_resuming()
        await asyncio.gather(*map(self.judge_daemon, self.daemons))
        for listener in [*targets.values(), *wires]:
            listener.cancel()

    def judge_resuming(self):
        if not self.daemons[0].is_running():
            return
        for route in self.resuming:
            resumes = self.daemons[0].resumes(route)
            self.ledger.events["resume"] += resumes
            if not resumes and self.options.duration >= 60:
                self.ledger.fail("the run proved nothing", f"no flow of {route.name} resumed")

    async def judge_daemon(self, daemon):
        fail = self.ledger.fail
        if not daemon.is_running():
            return fail("a daemon died", f"the {daemon.name}, with {daemon.process.returncode}")
        # An abort may take five seconds after both applications have gone, and a spare too many lasts ten.
        await comes_true(lambda: daemon.descriptors() <= daemon.idle_descriptors, LONGEST_WAIT + 8)
        before, after = daemon.idle_descriptors, daemon.descriptors()
        quarters = daemon.memory_by_quarter()
        memory = ", ".join(f"{mib:.1f}" for mib in quarters) + " MiB by quarter"
        print(f"{daemon.name}: {before} descriptors before and {after} after; {memory}")
        if after > before:
            fail("descriptors are not level", f"the {daemon.name} kept {after - before}")
        # The first quarter warms up.
        if quarters[3] > quarters[1] + self.options.memory_slack:
            fail("memory is not level", f"the {daemon.name} held {memory}")
        if (code := await daemon.drain()) != 0:
            fail("a daemon did not stop cleanly", f"the {daemon.name}, with {code}")


def report(ledger):
    broken = [exchange for exchange in ledger.exchanges.values() if not exchange.is_whole]
    cuts = Counter(exchange.disturbance for exchange in broken if exchange.disturbance)
    whole = len(ledger.exchanges) - len(broken)
    if LOST not in ledger.failures:
        for exchange in broken:
            if not exchange.disturbance:
                ledger.fail(LOST, exchange)
    if not whole or not cuts:
        ledger.fail("the run proved nothing", "it needs both whole and cut connections")

    def listed(counts):
        return ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))

    print(f"connections: {len(ledger.exchanges)}, of which {whole} whole and {cuts.total()} cut on purpose")
    print(f"bytes checked: {ledger.bytes_checked:,}")
    print(f"cut by: {listed(cuts)}")
    print(f"events: {listed(ledger.events)}")
    for kind, details in ledger.failures.items():
        print(f"FAILED: {kind} ({len(details)})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duration", type=float, default=1200, metavar="SECONDS", help="default 1200")
    parser.add_argument("--rate", type=float, default=25, help="connections a second; default 25")
    parser.add_argument(
        "--memory-slack",
        type=float,
        default=2,
        metavar="MIB",
        help="how much a daemon may grow from the run's second quarter to its last; default 2",
    )
    parser.add_argument("--daemon", default="gcmcryptd", metavar="PROGRAM", help="run this as gcmcryptd")
    options = parser.parse_args()
    if options.duration <= 0 or options.rate <= 0:
        parser.error("the duration and the rate must be above 0")
    if not shutil.which("gcmcrypt") or not shutil.which(options.daemon):
        parser.error(f"gcmcrypt and {options.daemon} must be on PATH")
    options.daemon = os.path.abspath(shutil.which(options.daemon))
    os.environ["PATH"] = os.pathsep.join(map(os.path.abspath, os.get_exec_path()))

    folder = tempfile.mkdtemp(prefix="gcmcrypt-soak-")
    os.chdir(folder)
    soak = Soak(options)
    with contextlib.ExitStack() as stack:
        asyncio.run(soak.run(stack))
    report(soak.ledger)
    if soak.ledger.failures:
        sys.exit(f"The daemons' logs are in {folder}")
    shutil.rmtree(folder)
    print("passed")


if __name__ == "__main__":
    main()

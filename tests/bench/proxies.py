"""The proxies that tunnels.py compares. Each function starts one end, and returns its processes."""

import contextlib
import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "helpers"))

from daemons import PROJECT, Daemon, previous_release, wait_until

BUILD = Path(os.environ.get("GCMCRYPT_BUILD", PROJECT / "build/release"))
HOST = "127.0.0.1"

Routes = dict[int, int]  # from a port that it listens on, to the port that it connects to
Process = subprocess.Popen[bytes]
Stack = contextlib.ExitStack


def serve(stack: Stack, command: list[str], port: int | None) -> Process:
    """Runs a program other than ours, and waits until it listens, if it has a port."""
    quiet = subprocess.DEVNULL
    process = stack.enter_context(subprocess.Popen(command, stdout=quiet, stderr=quiet))
    stack.callback(process.kill)
    if port:
        entry = f":{port:04X} 00000000:0000 0A"
        wait_until(lambda: entry in Path("/proc/net/tcp").read_text(), f"{command[0]} did not start")
    return process


def start_daemon(
    stack: Stack,
    name: str,
    *tunnels: dict[str, object],
    settings: dict[str, object] | None = None,
    programs: Path = BUILD / "bin",
) -> Daemon:
    """With the product's own defaults."""
    tables = ({"name": f"t{number}", **tunnel} for number, tunnel in enumerate(tunnels))
    program = programs / "gcmcryptd"
    return Daemon(stack, name, *tables, settings=settings, threads=None, defaults={}, program=program)


def forward(mode: str, port: int, target: int | str, **more: object) -> dict[str, object]:
    connect = target if isinstance(target, str) else f"{HOST}:{target}"
    return {"mode": mode, "listen": f"{HOST}:{port}", "connect": connect, **more}


def own_keys(role: str) -> dict[str, object]:
    return {"keys": [f"{role}.key"], "peers_file": "client.pub" if role == "server" else "server.pub"}


def write_config(routes: Routes, text: str) -> str:
    path = Path(f"{min(routes)}.conf")
    path.write_text(text)
    return str(path)


def gcmcryptd(
    stack: Stack, role: str, routes: Routes, programs: Path = BUILD / "bin", **more: object
) -> list[Process]:
    tunnels = (forward(role, *route, service=str(i), **more) for i, route in enumerate(routes.items()))
    return [start_daemon(stack, str(min(routes)), *tunnels, programs=programs).process]


def public(stack: Stack, role: str, routes: Routes) -> list[Process]:
    return gcmcryptd(stack, role, routes, **own_keys(role))


def spares(stack: Stack, role: str, routes: Routes) -> list[Process]:
    return gcmcryptd(stack, role, routes, **({"spare_connections": 4} if role == "client" else {}))


def reverse(stack: Stack, role: str, routes: Routes) -> list[Process]:
    """The end beside the target is an agent, and its port is the one on which the relay will listen."""
    own, other = ("relay", "connect") if role == "server" else ("expose", "listen")
    mode = "agent" if role == "server" else "relay"
    tunnels = ({"mode": mode, own: f"{HOST}:{port}", other: f"{HOST}:{to}"} for port, to in routes.items())
    daemon = start_daemon(stack, str(min(routes)), *tunnels)
    wait_until(lambda: mode == "agent" or all(daemon.spares()), "the agent did not call")
    return [daemon.process]


def rathole(stack: Stack, role: str, routes: Routes) -> list[Process]:
    """It too is a reverse tunnel, so its own "client" is the end beside the target."""
    _, secret, _, public_key = filter(None, Path("rathole.keys").read_text().splitlines())
    if role == "server":
        end, key = "client", f'remote_public_key = "{public_key}"'
        text = f'[client]\nremote_addr = "{HOST}:{min(routes)}"\n'
        addresses = [f'local_addr = "{HOST}:{target}"' for target in routes.values()]
    else:
        end, key = "server", f'local_private_key = "{secret}"'
        text = f'[server]\nbind_addr = "{HOST}:{min(routes.values())}"\n'
        addresses = [f'bind_addr = "{HOST}:{port}"' for port in routes]
    text += f'default_token = "bench"\n[{end}.transport]\ntype = "noise"\n'
    text += f'[{end}.transport.noise]\npattern = "Noise_NK_25519_AESGCM_SHA256"\n{key}\n'
    text += "".join(f"[{end}.services.s{i}]\n{address}\n" for i, address in enumerate(addresses))
    return [serve(stack, ["rathole", write_config(routes, text)], [*routes][-1] if end == "server" else None)]


def release(stack: Stack, role: str, routes: Routes) -> list[Process]:
    programs = previous_release("--optimised") or sys.exit("choose the other proxies with --only")
    return gcmcryptd(stack, role, routes, programs)


def haproxy(stack: Stack, role: str, routes: Routes, tls: bool = False) -> list[Process]:
    bind = " ssl crt tls.pem" if tls and role == "server" else ""
    server = " ssl verify required ca-file tls.crt" if tls and role == "client" else ""
    text = "global\nmaxconn 2100\ntune.bufsize 262144\ndefaults\nmode tcp\n"
    text += "".join(f"timeout {what} 1h\n" for what in ("connect", "client", "server"))
    for port, target in routes.items():
        text += f"listen p{port}\nbind {HOST}:{port}{bind}\nserver s {HOST}:{target}{server}\n"
    return [serve(stack, ["haproxy", "-db", "-f", write_config(routes, text)], [*routes][-1])]


def stunnel(stack: Stack, role: str, routes: Routes) -> list[Process]:
    text = "foreground = quiet\nsyslog = no\ndebug = 3\npid =\n"
    for port, target in routes.items():
        text += f"[p{port}]\nclient = {'yes' if role == 'client' else 'no'}\n"
        text += f"accept = {HOST}:{port}\nconnect = {HOST}:{target}\nPSKsecrets = {Path('psk').resolve()}\n"
    return [serve(stack, ["stunnel", write_config(routes, text)], [*routes][-1])]


def spiped(stack: Stack, role: str, routes: Routes) -> list[Process]:
    command = ["spiped", "-F", "-e" if role == "client" else "-d", "-k", "psk"]
    return [
        serve(stack, [*command, "-s", f"[{HOST}]:{port}", "-t", f"[{HOST}]:{to}"], port)
        for port, to in routes.items()
    ]


def socat(stack: Stack, _: str, routes: Routes) -> list[Process]:
    options = f"bind={HOST},fork,reuseaddr,backlog=1024"
    return [
        serve(stack, ["socat", "-b", "262144", f"TCP-LISTEN:{port},{options}", f"TCP:{HOST}:{to}"], port)
        for port, to in routes.items()
    ]


PROXIES: dict[str, Callable[[Stack, str, Routes], list[Process]]] = {
    "gcmcryptd": gcmcryptd,
    "classical": functools.partial(gcmcryptd, post_quantum="off"),
    "public": public,
    "spares": spares,
    "reverse": reverse,
    "1.1.0": release,
    "haproxy": haproxy,
    "haproxy-tls": functools.partial(haproxy, tls=True),
    "stunnel": stunnel,
    "spiped": spiped,
    "socat": socat,
}
# Debian has no package of it.
if shutil.which("rathole"):
    PROXIES["rathole"] = rathole


def make_keys() -> None:
    os.umask(0o077)
    Path("psk").write_text(f"bench:{os.urandom(32).hex()}\n")
    script = """$0 keygen --shared -o shared.key
        for end in client server; do $0 keygen -o $end.key; $0 pubkey $end.key >$end.pub; done
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench \\
            -keyout tls.pem -out tls.crt
        cat tls.crt >>tls.pem
        if command -v rathole; then rathole --genkey >rathole.keys; fi"""
    subprocess.run(["sh", "-ec", script, f"{BUILD}/bin/gcmcrypt"], check=True, capture_output=True)

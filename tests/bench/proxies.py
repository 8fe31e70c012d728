"""The proxies that tunnels.py compares. Each function gives the commands that run one end."""

import functools
import os
import subprocess
from collections.abc import Callable
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GCMCRYPT_BUILD", PROJECT / "build/release"))
HOST = "127.0.0.1"

Routes = dict[int, int]  # from a port that it listens on, to the port that it connects to
Commands = list[list[str]]


def write_config(routes: Routes, text: str) -> str:
    path = Path(f"{min(routes)}.conf")
    path.write_text(text)
    return str(path)


def gcmcryptd(
    role: str, routes: Routes, more: str = 'keys = ["shared.key"]', build: Path = BUILD
) -> Commands:
    tables = [
        f'[[tunnel]]\nname = "t{i}"\nservice = "{i}"\nmode = "{role}"\nlisten = "{HOST}:{port}"\n'
        f'connect = "{HOST}:{target}"\n{more}\n'
        for i, (port, target) in enumerate(routes.items())
    ]
    return [[f"{build}/bin/gcmcryptd", "-c", write_config(routes, "".join(tables))]]


def classical(role: str, routes: Routes) -> Commands:
    return gcmcryptd(role, routes, 'keys = ["shared.key"]\npost_quantum = "off"')


def public(role: str, routes: Routes) -> Commands:
    other = "client" if role == "server" else "server"
    return gcmcryptd(role, routes, f'keys = ["{role}.key"]\npeers_file = "{other}.pub"')


@functools.cache
def first_release() -> Path:
    return Path(subprocess.check_output([PROJECT / "tests/compat/build-1.0.0"], text=True).strip())


def release(role: str, routes: Routes) -> Commands:
    return gcmcryptd(role, routes, build=first_release())


def haproxy(role: str, routes: Routes, tls: bool = False) -> Commands:
    bind = " ssl crt tls.pem" if tls and role == "server" else ""
    server = " ssl verify required ca-file tls.crt" if tls and role == "client" else ""
    text = "global\nmaxconn 2100\ntune.bufsize 262144\ndefaults\nmode tcp\n"
    text += "".join(f"timeout {what} 1h\n" for what in ("connect", "client", "server"))
    for port, target in routes.items():
        text += f"listen p{port}\nbind {HOST}:{port}{bind}\nserver s {HOST}:{target}{server}\n"
    return [["haproxy", "-db", "-f", write_config(routes, text)]]


def stunnel(role: str, routes: Routes) -> Commands:
    text = "foreground = quiet\nsyslog = no\ndebug = 3\npid =\n"
    for port, target in routes.items():
        text += f"[p{port}]\nclient = {'yes' if role == 'client' else 'no'}\n"
        text += f"accept = {HOST}:{port}\nconnect = {HOST}:{target}\nPSKsecrets = {Path('psk').resolve()}\n"
    return [["stunnel", write_config(routes, text)]]


def spiped(role: str, routes: Routes) -> Commands:
    command = ["spiped", "-F", "-e" if role == "client" else "-d", "-k", "psk"]
    return [[*command, "-s", f"[{HOST}]:{port}", "-t", f"[{HOST}]:{to}"] for port, to in routes.items()]


def socat(_: str, routes: Routes) -> Commands:
    options = f"bind={HOST},fork,reuseaddr,backlog=1024"
    return [
        ["socat", "-b", "262144", f"TCP-LISTEN:{port},{options}", f"TCP:{HOST}:{to}"]
        for port, to in routes.items()
    ]


PROXIES: dict[str, Callable[[str, Routes], Commands]] = {
    "gcmcryptd": gcmcryptd,
    "classical": classical,
    "public": public,
    "1.0.0": release,
    "haproxy": haproxy,
    "haproxy-tls": functools.partial(haproxy, tls=True),
    "stunnel": stunnel,
    "spiped": spiped,
    "socat": socat,
}


def make_keys() -> None:
    os.umask(0o077)
    Path("psk").write_text(f"bench:{os.urandom(32).hex()}\n")
    script = """$0 keygen --shared -o shared.key
        for end in client server; do $0 keygen -o $end.key; $0 pubkey $end.key >$end.pub; done
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench \\
            -keyout tls.pem -out tls.crt
        cat tls.crt >>tls.pem"""
    subprocess.run(["sh", "-ec", script, f"{BUILD}/bin/gcmcrypt"], check=True, capture_output=True)

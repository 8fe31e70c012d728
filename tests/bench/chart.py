#!/usr/bin/env python3
"""Draws docs/pictures/speed.svg from the output of files.py and tunnels.py, which it reads on standard input.

Usage: { files.py copy null && tunnels.py throughput connections; } | chart.py >speed.svg
"""

import re
import sys

Bars = dict[str, float]

OURS = ("gcmcrypt", "gcmcryptd")
PROXIES = {
    "gcmcryptd": "gcmcryptd",
    "haproxy": "HAProxy, no encryption",
    "haproxy-tls": "HAProxy, TLS",
    "stunnel": "stunnel",
    "rathole": "rathole",
    "spiped": "spiped",
}
WIDTH, COLUMN, LABEL, LONGEST, ROW = 840, 410, 165, 170, 22


def file_speeds(output: str, work: str) -> Bars:
    """In GB/s, from the times for 1 GiB."""
    row = re.search(rf"^{work} +([\d.]+) ms +(\S+) +([\d.]+) ms", output, re.MULTILINE)
    if not row:
        sys.exit(f"the input has no row '{work}' of files.py")
    return {"gcmcrypt": 2**30 / 1e6 / float(row[1]), row[2]: 2**30 / 1e6 / float(row[3])}


def tunnel_speeds(output: str, figure: str) -> Bars:
    names: list[str] = []
    for line in output.splitlines():
        title, *cells = (cell.strip() for cell in line.strip("|").split("|"))
        if title.startswith("median ("):
            names = cells
        elif title == figure and "gcmcryptd" in names:
            row = zip(names, cells, strict=True)
            return {PROXIES[name]: float(cell.split()[0]) for name, cell in row if name in PROXIES}
    sys.exit(f"the input has no row '{figure}' of tunnels.py")


def column(panels: dict[str, Bars], x: int) -> tuple[list[str], int]:
    """Returns the shapes, and their height. Each panel has a scale of its own."""
    shapes, y = [], 8
    for title, bars in panels.items():
        y += ROW
        shapes.append(f'<text x="{x}" y="{y}" font-weight="bold">{title}</text>')
        for name, value in sorted(bars.items(), key=lambda bar: -bar[1]):
            y += ROW
            length = round(LONGEST * value / max(bars.values()))
            colour = "#0969da" if name in OURS else "#afb8c1"
            shapes += [
                f'<text x="{x + LABEL - 8}" y="{y}" text-anchor="end">{name}</text>',
                f'<rect x="{x + LABEL}" y="{y - 13}" width="{length}" height="16" fill="{colour}"/>',
                f'<text x="{x + LABEL + length + 6}" y="{y}">{value:,.{1 if value < 100 else 0}f}</text>',
            ]
        y += ROW // 2
    return shapes, y


def main() -> None:
    output = sys.stdin.read()
    files = {
        "Encrypting a file to a file, GB/s": file_speeds(output, "1 GiB file, encrypt"),
        "Decrypting a file to a file, GB/s": file_speeds(output, "1 GiB file, decrypt"),
        "Encrypting to /dev/null, GB/s": file_speeds(output, "1 GiB to /dev/null, encrypt"),
        "Decrypting to /dev/null, GB/s": file_speeds(output, "1 GiB to /dev/null, decrypt"),
    }
    tunnels = {
        "One stream through a tunnel, Gbit/s": tunnel_speeds(output, "iperf3, Gbit/s"),
        "New connections a second, without spares": tunnel_speeds(output, "new connections a second"),
    }
    (left, left_height), (right, right_height) = column(files, 20), column(tunnels, 20 + COLUMN)
    height = max(left_height, right_height) + 8
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
        f' viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" fill="#1f2328">',
        '<rect width="100%" height="100%" rx="8" fill="#fff"/>',
        *left,
        *right,
        "</svg>",
        sep="\n",
    )


if __name__ == "__main__":
    main()

"""An age plugin that stands for a token, named age-plugin-scripted. It hides nothing.

Given a token's name, it prints that token's identity file. Each run as a plugin adds a line to $PLUGIN_LOG.
It runs the Python in $PLUGIN_SCRIPT_AT_START before it reads, and that in $PLUGIN_SCRIPT before it answers.
"""

import base64
import hashlib
import os
import sys

CHARSET = "qpzry9x8gf2tvdw0s3jn54khce6mua7l"


def bech32(prefix, data):
    bits = "".join(f"{byte:08b}" for byte in data)
    values = [int(bits[at : at + 5].ljust(5, "0"), 2) for at in range(0, len(bits), 5)]
    check = 1
    for value in [*(ord(c) >> 5 for c in prefix), 0, *(ord(c) & 31 for c in prefix), *values, *[0] * 6]:
        top, check = check >> 25, (check & 0x1FFFFFF) << 5 ^ value
        for bit, term in enumerate([0x3B6A57B2, 0x26508E6D, 0x1EA119FA, 0x3D4233DD, 0x2A1462B3]):
            check ^= term * (top >> bit & 1)
    values += [(check ^ 1) >> shift & 31 for shift in range(25, -1, -5)]
    return prefix + "1" + "".join(CHARSET[value] for value in values)


def encode(data):
    return base64.b64encode(data).decode().rstrip("=")


def send(words, body=b""):
    text = encode(body)
    lines = [text[at : at + 64] for at in range(0, len(text) + 1, 64)]
    print("-> " + words, *lines, sep="\n", flush=True)


def receive():
    arrow, *words = input().split(" ")
    assert arrow == "->"
    lines = [input()]
    while len(lines[-1]) == 64:
        lines.append(input())
    body = base64.b64decode("".join(lines) + "==")
    assert encode(body) == "".join(lines)
    return words, body


def ask(words, body=b""):
    send(words, body)
    return receive()


def log(*words):
    with open(os.environ["PLUGIN_LOG"], "a") as file:
        print(*words, file=file)


def token_of(key):
    """What a recipient and its identity share: the data between the separator and the checksum."""
    return key.lower().rpartition("1")[2][:-6]


def masked(token, secret):
    return bytes(a ^ b for a, b in zip(hashlib.sha256(token.encode()).digest(), secret, strict=False))


def arguments_of(*names):
    return [(words[1:], body) for words, body in commands if words[0] in names]


def wrap():
    for file, (_, secret) in enumerate(arguments_of("wrap-file-key")):
        for token in tokens:
            # A stanza that only other plugins would know, with a body that fills its lines exactly.
            assert ask(f"recipient-stanza {file} other x y", bytes(96)) == (["ok"], b"")
            assert ask(f"recipient-stanza {file} scripted {token}", masked(token, secret)) == (["ok"], b"")


def unwrap():
    for (file, kind, *arguments), body in arguments_of("recipient-stanza"):
        if kind == "scripted" and arguments[0] in tokens:
            assert ask(f"file-key {file}", masked(arguments[0], body)) == (["ok"], b"")


if not sys.argv[1].startswith("--age-plugin="):
    print("# recipient:", bech32("age1scripted", sys.argv[1].encode()))
    print(bech32("age-plugin-scripted-", sys.argv[1].encode()).upper())
    sys.exit()

machine = sys.argv[1].partition("=")[2]
log(machine)
exec(os.environ.get("PLUGIN_SCRIPT_AT_START", ""))
commands = list(iter(receive, (["done"], b"")))
tokens = [token_of(words[0]) for words, _ in arguments_of("add-recipient", "add-identity")]
assert ask("grease-7 a b", b"c") == (["unsupported"], b"")
exec(os.environ.get("PLUGIN_SCRIPT", ""))
{"recipient-v1": wrap, "identity-v1": unwrap}[machine]()
send("done")

"""Finds shell checks that cannot fail: `set -e` ignores a failing `a` in `a && b`, and any `! a`.

Usage: ignored_failures.py FILE...
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Node = dict[str, Any]

# After these, `a && b` is a short `if`.
JUMPS = {"break", "continue", "exit", "return", "skip"}


def parse(script: bytes, language: str) -> Node:
    shfmt = ["shfmt", "-ln", language, "--to-json"]
    return json.loads(subprocess.run(shfmt, input=script, stdout=subprocess.PIPE, check=True).stdout)


AND = parse(b"a && b", "bash")["Stmts"][0]["Cmd"]["Op"]


def is_jump_or_assignment(statement: Node) -> bool:
    command = statement["Cmd"]
    if command["Type"] != "CallExpr":
        return False
    return not command.get("Args") or command["Args"][0]["Parts"][0].get("Value") in JUMPS


def hides_failure(statement: Node) -> bool:
    command = statement.get("Cmd", {})
    if command.get("Type") == "BinaryCmd" and command["Op"] == AND:
        return not is_jump_or_assignment(command["Y"])
    return bool(statement.get("Negated"))


def ignored_lines(node: Any) -> Iterator[int]:
    if isinstance(node, dict):
        # The last statement of a function or a test is its result. That of a loop is not.
        for statement in node.get("Stmts", [])[:-1] + node.get("Then", []) + node.get("Do", []):
            if hides_failure(statement):
                yield statement["Pos"]["Line"]
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from ignored_lines(child)


def main(paths: list[Path]) -> int:
    found = [
        f"{path}:{line}: a failure here is ignored; put each command on a line of its own, or use `refute`"
        for path in paths
        for line in ignored_lines(parse(path.read_bytes(), "bats" if path.suffix == ".bats" else "bash"))
    ]
    sys.stdout.writelines(f"{line}\n" for line in found)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main([Path(name) for name in sys.argv[1:]]))

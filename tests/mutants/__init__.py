"""The lines that tests/mutations.py breaks. Each module lists those of one subject, as MUTANTS."""

from typing import NamedTuple


class Mutant(NamedTuple):
    name: str
    old: str  # occurs once in all the sources, white space aside
    new: str
    test: str  # a shell command that passes with `old` and fails with `new`


def bats(file: str, title: str) -> str:
    return f"bats tests/{file}.bats -f '{title}'"


def pytest(file: str, title: str) -> str:
    return f"pytest -x -q -p no:cacheprovider tests/{file}.py -k '{title}'"

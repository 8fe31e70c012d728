#!/usr/bin/env python3
"""Breaks, one at a time, each line that security or data rests on, and checks that a test then fails.

Run tests/run first. The lines are listed in tests/mutants, and broken in a copy of the checkout under
build/mutants. Nothing else checks that list, so mend it here when a line has been rewritten.
"""

import argparse
import importlib
import os
import pkgutil
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import mutants

ROOT = Path(__file__).resolve().parents[1]
COPY = ROOT / "build/mutants"
BUILD = COPY / "build/debug"
SECONDS_FOR_A_TEST = 300


class Site(NamedTuple):
    path: Path  # from the root
    span: tuple[int, int]


def all_mutants() -> list[mutants.Mutant]:
    subjects = [module.name for module in pkgutil.iter_modules(mutants.__path__)]
    return [mutant for name in subjects for mutant in importlib.import_module(f"mutants.{name}").MUTANTS]


def read_sources() -> dict[Path, str]:
    paths = (path for folder in ("cmd", "daemon", "lib") for path in (ROOT / folder).rglob("*"))
    return {
        path.relative_to(ROOT): path.read_text() for path in paths if path.suffix in (".cpp", ".h", ".py")
    }


def sites_of(text: str, sources: dict[Path, str]) -> list[Site]:
    pattern = re.compile(r"\s*".join(map(re.escape, re.findall(r"\w+|\S", text))))
    return [
        Site(path, match.span()) for path, source in sources.items() for match in pattern.finditer(source)
    ]


def prepare_copy(mutated: set[Path]) -> None:
    # By content, not by time, so that an earlier copy's build stays good where nothing changed.
    rsync = ["rsync", "-rlp", "--checksum", "--delete", "--exclude=/build", "--exclude=/.git"]
    subprocess.run([*rsync, f"{ROOT}/", COPY], check=True)
    options = {
        "CMAKE_BUILD_TYPE": "Debug",
        "CMAKE_CXX_FLAGS_DEBUG": "-O0 -fpch-preprocess",
        "CMAKE_CXX_COMPILER_LAUNCHER": shutil.which("ccache") or "",
        "CMAKE_EXE_LINKER_FLAGS": "-fuse-ld=mold" if shutil.which("mold") else "",
        "CMAKE_PROJECT_INCLUDE": COPY / "tests/mutants/build.cmake",
        "MUTATED": ";".join(map(str, sorted(mutated))),
    }
    definitions = [f"-D{name}={value}" for name, value in options.items()]
    subprocess.run(
        ["cmake", "-G", "Ninja", "-B", BUILD, *definitions], cwd=COPY, check=True, stdout=subprocess.DEVNULL
    )
    os.environ |= {
        "CCACHE_DEPEND": "1",
        "CCACHE_SLOPPINESS": "pch_defines,time_macros,include_file_mtime,include_file_ctime",
        "GCMCRYPT_BUILD": str(BUILD),
        "GCMCRYPT_PYTHON_SITE": str(COPY / "lib/python"),
        "GIT_CEILING_DIRECTORIES": str(COPY.parent),  # so that no test builds the previous release
        "GTEST_FAIL_FAST": "1",
        "PATH": f"{BUILD}/bin:{ROOT}/build/venv/bin:{os.environ['PATH']}",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    os.environ.setdefault("GCMCRYPT_VECTORS", str(ROOT.parent / "shared/vectors"))


def succeeds(command: str) -> bool:
    with open(BUILD / "mutants.log", "a") as log:
        print("$", command, file=log, flush=True)
        return subprocess.run(command, shell=True, cwd=COPY, stdout=log, stderr=log).returncode == 0


def builds_for(test: str) -> bool:
    if test.startswith("unit_"):
        targets = test.split()[0]
    else:
        folder = test.partition("tests/")[2].partition("/")[0]
        special = {
            "files": "gcmcrypt",
            "pq": "pq_driver check_ml_kem_taint",
            "python": "gcmcrypt python_native",
        }
        targets = special.get(folder, "gcmcrypt gcmcryptd")
    return succeeds(f"ninja -C {BUILD} {targets}")


def seconds_to_pass(test: str) -> float | None:
    if not builds_for(test):
        return None
    started = time.monotonic()
    return time.monotonic() - started if succeeds(f"timeout {SECONDS_FOR_A_TEST} {test}") else None


def verdict(mutant: mutants.Mutant, site: Site, seconds: float | None) -> str:
    if seconds is None:
        return "its test fails without it"
    path = COPY / site.path
    source = path.read_text()
    try:
        path.write_text(source[: site.span[0]] + mutant.new + source[site.span[1] :])
        if not builds_for(mutant.test):
            return "does not compile"
        # A test that fails may also hang.
        return "SURVIVED" if succeeds(f"timeout {3 * seconds + 30:.0f} {mutant.test}") else "caught"
    finally:
        path.write_text(source)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--check", action="store_true", help="only name the mutants whose text is not found once"
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="the mutants to try; by default, all")
    arguments = parser.parse_args()
    sources = read_sources()
    sites = {mutant: sites_of(mutant.old, sources) for mutant in all_mutants()}
    if unknown := set(arguments.names) - {mutant.name for mutant in sites}:
        parser.error(f"there is no mutant {', '.join(sorted(unknown))}")
    chosen = [mutant for mutant in sites if not arguments.names or mutant.name in arguments.names]

    stale = [mutant for mutant in chosen if len(sites[mutant]) != 1]
    for mutant in stale:
        print(
            f"{mutant.name}: its text occurs {len(sites[mutant])} times",
            *(site.path for site in sites[mutant]),
        )
    if arguments.check:
        return 1 if stale else 0

    prepare_copy({site.path for found in sites.values() for site in found})
    (BUILD / "mutants.log").write_text("")
    # A file's mutants come together, so that it is compiled whole again only once.
    chosen = sorted(set(chosen) - set(stale), key=sites.__getitem__)
    seconds = {test: seconds_to_pass(test) for test in sorted({mutant.test for mutant in chosen})}
    counts = Counter(stale=len(stale))
    for mutant in chosen:
        result = verdict(mutant, sites[mutant][0], seconds[mutant.test])
        counts[result] += 1
        print(f"{mutant.name}: {result}", flush=True)
    print(f"{counts['caught']} of {counts.total()} caught. The output is in {BUILD}/mutants.log")
    return 0 if counts["caught"] == counts.total() else 1


if __name__ == "__main__":
    sys.exit(main())

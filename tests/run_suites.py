"""Runs the GoogleTest, bats and pytest suites side by side, and adds up their results.

Arguments are glob patterns for the names of the suites to run; with none, all run.
A skip counts as a failure unless expected_skips.py knows its cause.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from expected_skips import expected_skips

TESTS = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("GCMCRYPT_BUILD", TESTS.parent / "build/release")).absolute()
SECONDS_FOR_A_SUITE = 1200


@dataclass
class Runner:
    command: list[str]
    outcomes: dict[str, str]  # the line that it prints for one test
    skip_reason: str


GTEST = Runner(
    [],
    {
        "passed": r"^\[ +OK \] .* \(\d+ ms\)$",
        "failed": r"^\[ +FAILED +\] .* \(\d+ ms\)$",
        "skipped": r"^\[ +SKIPPED \] .* \(\d+ ms\)$",
    },
    r":\d+: Skipped\n(.*)",
)
BATS = Runner(
    ["bats", "--tap"],
    {"passed": r"^ok \d+ (?!.* # skip).*", "failed": r"^not ok \d+ .*", "skipped": r"^ok \d+ .* # skip.*"},
    r"^ok \d+ .* # skip ?(.*)",
)
PYTEST = Runner(
    ["python3", "-m", "pytest", "-v", "-rfEs", "-p", "no:cacheprovider"],
    {
        "passed": r"^\S+::.* PASSED.*",
        "failed": r"^\S+::.* (?:FAILED|ERROR).*",
        "skipped": r"^\S+::.* SKIPPED.*",
    },
    r"^SKIPPED \[\d+\] .*?: (.*)",
)


@dataclass
class Suite:
    name: str
    runner: Runner
    arguments: Sequence[str | Path]

    def run(self, expected: list[str]) -> tuple[Counter[str], str]:
        """Returns the counts, and what to show. `expected` matches the reasons that excuse a skip."""
        started = time.monotonic()
        result = subprocess.run(
            ["timeout", str(SECONDS_FOR_A_SUITE), *self.runner.command, *self.arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        output = result.stdout
        counts = Counter(
            {kind: len(re.findall(line, output, re.MULTILINE)) for kind, line in self.runner.outcomes.items()}
        )
        # A suite that crashes, hangs or runs nothing has failed too.
        if (result.returncode != 0 or counts.total() == 0) and not counts["failed"]:
            counts["failed"] = 1

        reasons = set(re.findall(self.runner.skip_reason, output, re.MULTILINE))
        if counts["skipped"] and not reasons:
            reasons = {"no reason was given"}
        notes = []
        for reason in sorted(reasons):
            if any(re.search(pattern, reason) for pattern in expected):
                notes.append(f"    skipped: {reason}")
            else:
                notes.append(f"    FAILED, since tests/expected_skips.py does not expect this skip: {reason}")
                counts["failed"] += 1

        heading = f"{self.name} ({time.monotonic() - started:.0f} s) - {summary(counts)}"
        return counts, "\n".join([heading, *([output] if counts["failed"] else []), *notes])


def summary(counts: Counter[str]) -> str:
    return f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped"


def set_environment() -> None:
    os.environ["GCMCRYPT_BUILD"] = str(BUILD)
    os.environ["PATH"] = f"{BUILD}/bin:{TESTS.parent}/build/venv/bin:{os.environ['PATH']}"
    os.environ["TSAN_OPTIONS"] = f"suppressions={TESTS}/tsan-suppressions.txt"
    # The static command has the same objects, so one run of the file suites serves both.
    if BUILD.name == "release":
        os.environ.setdefault("GCMCRYPT_FILE_PROGRAMS", f"{BUILD}/static")


def run(suites: list[Suite]) -> Counter[str]:
    set_environment()
    expected = expected_skips(BUILD)
    total: Counter[str] = Counter()
    # One more than the CPUs, since many tests mostly wait.
    with (
        tempfile.TemporaryDirectory() as claims,
        ThreadPoolExecutor(len(os.sched_getaffinity(0)) + 1) as pool,
    ):
        os.environ["GCMCRYPT_PORT_CLAIMS"] = claims  # see free_port in helpers/common.bash
        for finished in as_completed([pool.submit(suite.run, expected) for suite in suites]):
            counts, text = finished.result()
            total += counts
            print(text, flush=True)
    return total


def all_suites() -> list[Suite]:
    places = [(BATS, TESTS, "*/*.bats"), (PYTEST, TESTS, "*/test_*.py"), (GTEST, BUILD, "bin/unit_*")]
    return [
        Suite(path.name, runner, [path]) for runner, root, glob in places for path in sorted(root.glob(glob))
    ]


def main(patterns: list[str]) -> int:
    suites = [suite for suite in all_suites() if any(fnmatch(suite.name, pattern) for pattern in patterns)]
    for pattern in patterns:
        if not any(fnmatch(suite.name, pattern) for suite in suites):
            print(
                f"No suite has a name like '{pattern}'. Give a file's name without its folder.",
                file=sys.stderr,
            )
            return 2
    total = run(suites)
    print(summary(total))
    return 0 if total["passed"] and not total["failed"] else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ["*"]))

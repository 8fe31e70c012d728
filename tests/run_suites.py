"""Runs the GoogleTest, bats and pytest suites side by side, and adds up their results.

Arguments are glob patterns for the names of the suites to run; with none, all run.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

TESTS = Path(__file__).resolve().parent
SECONDS_FOR_A_SUITE = 1200

# The line that each runner prints for one test, by outcome.
GTEST = {
    "passed": r"^\[ +OK \] .* \(\d+ ms\)$",
    "failed": r"^\[ +FAILED +\] .* \(\d+ ms\)$",
    "skipped": r"^\[ +SKIPPED \] .* \(\d+ ms\)$",
}
BATS = {"passed": r"^ok \d+ (?!.* # skip).*", "failed": r"^not ok \d+ .*", "skipped": r"^ok \d+ .* # skip.*"}
PYTEST = {
    "passed": r"^\S+::.* PASSED.*",
    "failed": r"^\S+::.* (?:FAILED|ERROR).*",
    "skipped": r"^\S+::.* SKIPPED.*",
}


@dataclass
class Suite:
    path: Path
    runner: list[str]
    patterns: dict[str, str]

    def run(self) -> tuple[Counter[str], str]:
        """Returns the counts, and what to show."""
        started = time.monotonic()
        result = subprocess.run(
            ["timeout", str(SECONDS_FOR_A_SUITE), *self.runner, self.path],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        lines = {kind: re.findall(line, result.stdout, re.MULTILINE) for kind, line in self.patterns.items()}
        counts = Counter({kind: len(found) for kind, found in lines.items()})
        # A suite that crashes, hangs or runs nothing has failed too.
        if (result.returncode != 0 or counts.total() == 0) and not counts["failed"]:
            counts["failed"] = 1
        details = [result.stdout] if counts["failed"] else [f"    {line}" for line in lines["skipped"]]
        heading = f"{self.path.name} ({time.monotonic() - started:.0f} s) - {summary(counts)}"
        return counts, "\n".join([heading, *details])


def summary(counts: Counter[str]) -> str:
    return f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped"


def all_suites() -> list[Suite]:
    programs = Path(os.environ["GCMCRYPT_BUILD"]) / "bin"
    pytest = [sys.executable, "-m", "pytest", "-v", "-p", "no:cacheprovider"]
    return [
        *(Suite(path, ["bats", "--tap"], BATS) for path in sorted(TESTS.glob("*/*.bats"))),
        *(Suite(path, pytest, PYTEST) for path in sorted(TESTS.glob("*/test_*.py"))),
        *(Suite(path, [], GTEST) for path in sorted(programs.glob("unit_*"))),
    ]


def main(wanted: list[str]) -> int:
    suites = [suite for suite in all_suites() if any(fnmatch(suite.path.name, name) for name in wanted)]
    total: Counter[str] = Counter()
    # One more than the CPUs, since many tests mostly wait.
    with ThreadPoolExecutor(len(os.sched_getaffinity(0)) + 1) as pool:
        for finished in as_completed([pool.submit(suite.run) for suite in suites]):
            counts, text = finished.result()
            total += counts
            print(text, flush=True)
    print(summary(total))
    return 0 if total["passed"] and not total["failed"] else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as claims:
        os.environ["GCMCRYPT_PORT_CLAIMS"] = claims  # see free_port in helpers/common.bash
        sys.exit(main(sys.argv[1:] or ["*"]))

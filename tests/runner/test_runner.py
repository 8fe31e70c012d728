"""tests/one and run_suites.py, in a small project with a suite of each kind."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

TESTS = Path(__file__).resolve().parents[1]
ALWAYS = "a passphrase at full cost takes minutes"

# Each suite has a test that skips for the reason in $REASON.
SOURCES = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.25)
        project(small LANGUAGES CXX)
        find_package(GTest REQUIRED)
        add_executable(unit_small tests/unit/small/small_test.cpp)
        target_link_libraries(unit_small GTest::gtest_main)
        set_target_properties(unit_small PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin)
        foreach(program gcmcrypt gcmcryptd pq_driver)
          add_custom_target(${program} COMMAND touch built-${program})
        endforeach()
        """,
    "tests/unit/small/small_test.cpp": """
        #include <gtest/gtest.h>
        TEST(Sums, Add) {}
        TEST(Sums, AddUp) { if (getenv("FAIL")) FAIL() << "the cause"; }
        TEST(Sums, Skip) { if (getenv("REASON")) GTEST_SKIP() << getenv("REASON"); }
        struct Sizes : testing::TestWithParam<int> {};
        TEST_P(Sizes, Fit) {}
        INSTANTIATE_TEST_SUITE_P(Every, Sizes, testing::Values(1, 2, 3));
        """,
    "tests/small/small.bats": """
        @test "a file (or two) is read" { true; }
        @test "a file (or two) is read twice" {
          [[ -z $FAIL ]] || { printf 'the %s' cause; false; }
        }
        @test "a shell skips" {
          [[ ! -v REASON ]] || skip "$REASON"
        }
        """,
    "tests/small/test_small.py": """
        import os, pytest
        PROGRAM = "bin/pq_driver"
        @pytest.mark.parametrize("size", [1, 2, 3])
        def test_size(size): pass
        def test_size_is_kept(): assert "FAIL" not in os.environ, "the cause"
        def test_skips():
            if "REASON" in os.environ: pytest.skip(os.environ["REASON"])
        """,
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("a project")
    for name, text in SOURCES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(dedent(text))
    for name in ["one", "run_suites.py", "expected_skips.py"]:
        shutil.copy(TESTS / name, root / "tests")
    subprocess.run(["cmake", "-G", "Ninja", "-S", root, "-B", root / "build"], check=True)
    subprocess.run(["cmake", "--build", root / "build"], check=True)
    return root


@pytest.fixture
def run(project):
    def call(code, script, *arguments, **variables):
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        result = subprocess.run(
            [sys.executable, f"tests/{script}", *arguments],
            cwd=project,
            env={"PATH": path, "GCMCRYPT_BUILD": "build", **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert result.returncode == code, result.stdout
        return result.stdout

    return call


def test_all_suites_run_by_default(run):
    assert run(0, "run_suites.py").endswith("\n14 passed, 0 failed, 0 skipped\n")


def test_one_pattern_that_matches_nothing_stops_the_run(run):
    assert "'smal.bats'" in run(2, "run_suites.py", "unit_*", "smal.bats")


def test_an_expected_skip_passes_and_is_shown(run):
    output = run(0, "run_suites.py", REASON=ALWAYS)
    assert output.count(f"skipped: {ALWAYS}\n") == 3
    assert output.endswith("\n11 passed, 0 failed, 3 skipped\n")


@pytest.mark.parametrize("reason", ["valgrind is not installed", ""])
def test_any_other_skip_fails(run, reason):
    assert run(1, "run_suites.py", REASON=reason).count(f"does not expect this skip: {reason}") == 3


def test_a_skip_is_expected_only_while_its_cause_is_there(run, project):
    reason = "NIST's files are missing"
    run(0, "run_suites.py", "unit_small", REASON=reason, GCMCRYPT_VECTORS="nowhere")
    run(1, "run_suites.py", "unit_small", REASON=reason, GCMCRYPT_VECTORS="tests")

    reason = "not possible in a sanitizer build"
    run(1, "run_suites.py", "unit_small", REASON=reason)
    (project / "asan").mkdir()
    (project / "asan/bin").symlink_to("../build/bin")
    (project / "asan/CMakeCache.txt").write_text("GCMCRYPT_SANITIZERS:STRING=address,undefined\n")
    run(0, "run_suites.py", "unit_small", REASON=reason, GCMCRYPT_BUILD="asan")


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("a file (or two) is read", 1),
        ("small.bats::twice", 1),
        ("test_size", 3),
        ("tests/small/test_small.py::test_size[2]", 1),
        ("Sums.Add", 1),
        ("Fit", 3),
        ("Every/Sizes.Fit/1", 1),
    ],
)
def test_one_test_runs_by_its_name(run, name, count):
    assert f" - {count} passed, 0 failed, 0 skipped" in run(0, "one", name)


@pytest.mark.parametrize("name", ["read twice", "is_kept", "AddUp"])
def test_one_failure_shows_its_output(run, name):
    assert "the cause" in run(1, "one", name, FAIL="1")


def test_a_name_must_match_exactly_one_test(run):
    assert "No test has 'Subtract'" in run(2, "one", "Subtract")
    assert "tests/unit/small/small_test.cpp::Sums.AddUp\n" in run(2, "one", "Sums")
    run(1, "one", "Every/Sizes.Fit/7")
    run(1, "one", "test_size[7]")


def test_a_skipped_test_has_not_passed(run):
    assert ALWAYS in run(1, "one", "a shell skips", REASON=ALWAYS)


def test_only_what_the_test_needs_is_rebuilt(run, project):
    def built():
        return sorted(path.name for path in project.glob("build/built-*"))

    for name in built():
        (project / "build" / name).unlink()
    source = project / "tests/unit/small/small_test.cpp"
    original = source.read_text()
    try:
        source.write_text(f"#error it was compiled again\n#if 0\n{original}\n#endif\n")
        assert "it was compiled again" in run(1, "one", "Sums.Add")
        assert built() == []
        run(0, "one", "test_skips")
        assert built() == ["built-gcmcrypt", "built-gcmcryptd", "built-pq_driver"]
    finally:
        source.write_text(original)

from . import Mutant, pytest

MUTANTS = [
    Mutant(
        "python-exception-finishes",
        "if kind is not None:",
        "if False:",
        pytest("python/test_python_endings", "an_exception_discards"),
    ),
    Mutant(
        "python-failed-write",
        "self._is_intact = False",
        "pass",
        pytest("python/test_python_endings", "failed_write_that_is_ignored"),
    ),
    Mutant(
        "python-x-replaces",
        "if self._exclusive:",
        "if False:",
        pytest("python/test_python_endings", "x_never_replaces"),
    ),
    Mutant(
        "python-skipped-data",
        "self._failure = failure",
        "pass",
        pytest("python/test_python_files", "no_retry_skips_data"),
    ),
    Mutant(
        "python-open-key",
        "exclusive=True, permissions=0o600",
        "exclusive=True, permissions=0o644",
        pytest("python/test_python_files", "each_kind_of_key"),
    ),
]

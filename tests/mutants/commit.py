from . import Mutant, bats

COMMIT = "cmd/batch/commit/commit.cpp"

MUTANTS = [
    Mutant(
        "name-not-synced",
        COMMIT,
        "  sync_names(named);\n",
        "",
        bats("files/output", "then its directory are synced"),
    ),
    Mutant(
        "locks-ignored",
        COMMIT,
        "return !locks.emplace_back(file, use).is_contended();",
        "return locks.emplace_back(file, use), true;",
        bats("files/commit", "stays locked"),
    ),
    Mutant(
        "stale-input",
        COMMIT,
        "if (commit.input) require_input_in_place(commit, *commit.input);",
        "if (commit.input && commit.size == 0) require_input_in_place(commit, *commit.input);",
        bats("files/commit", "a slow run"),
    ),
    Mutant(
        "removed-unseen",
        COMMIT,
        'input.require_unchanged("it was not removed");',
        "",
        bats("files/commit", "rewritten after its output"),
    ),
    Mutant(
        "exchanged-unseen",
        "cmd/batch/commit/staged_file.cpp",
        "if (names_version(temporary_path_, old)) return true;",
        "if (stage_ == Stage::kExchanged) return true;",
        bats("files/commit", "is put back"),
    ),
    Mutant(
        "taken-out-unseen",
        "cmd/batch/commit/names.cpp",
        "is_expected = names_version(doomed, status);",
        "is_expected = status.st_nlink != 0;",
        bats("files/commit", "is put back"),
    ),
    Mutant(
        "fingerprint-ignored",
        "lib/io/fingerprint.cpp",
        "return sum == sum_;",
        "return sum == sum_ || !buffer.empty();",
        bats("files/commit", "whatever its size"),
    ),
    Mutant(
        "device-not-synced",
        "cmd/batch/direct_output.cpp",
        "if (device_ != nullptr || options_.sync) file_.sync();",
        "if (options_.sync) file_.sync();",
        bats("files/devices", "always synced"),
    ),
]

from . import Mutant, bats

MUTANTS = [
    Mutant(
        "name-not-synced",
        "  sync_names(named);\n",
        "",
        bats("files/output", "then its directory are synced"),
    ),
    Mutant(
        "locks-ignored",
        "return !locks.emplace_back(file, use).is_contended();",
        "return locks.emplace_back(file, use), true;",
        bats("files/commit", "stays locked"),
    ),
    Mutant(
        "stale-input",
        "if (commit.input) require_input_in_place(commit, *commit.input);",
        "if (commit.input && commit.size == 0) require_input_in_place(commit, *commit.input);",
        bats("files/commit", "a slow run"),
    ),
    Mutant(
        "removed-unseen",
        'input.require_unchanged("it was not removed");',
        "",
        bats("files/commit", "rewritten after its output"),
    ),
    Mutant(
        "exchanged-unseen",
        "if (names_version(temporary_path_, old)) return true;",
        "if (stage_ == Stage::kExchanged) return true;",
        bats("files/commit", "is put back"),
    ),
    Mutant(
        "taken-out-unseen",
        "is_expected = names_version(doomed, status);",
        "is_expected = status.st_nlink != 0;",
        bats("files/commit", "is put back"),
    ),
    Mutant(
        "fingerprint-ignored",
        "return sum == sum_;",
        "return sum == sum_ || !buffer.empty();",
        bats("files/commit", "whatever its size"),
    ),
    Mutant(
        "device-not-synced",
        "if (device_ != nullptr || options_.sync) file_.sync();",
        "if (options_.sync) file_.sync();",
        bats("files/devices", "always synced"),
    ),
]

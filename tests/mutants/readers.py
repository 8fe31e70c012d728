from . import Mutant, bats

REWRITE = "cmd/readers/rewrite.cpp"

MUTANTS = [
    Mutant(
        "vouch-unchecked",
        REWRITE,
        "added_.has_sender() && !keyring.senders",
        "false",
        bats("files/senders", "vouch unchecked"),
    ),
    Mutant(
        "lose-sender",
        REWRITE,
        "&& !added_.has_sender() && !dropped_.sender",
        "&& false",
        bats("files/senders", "lose a sender"),
    ),
    Mutant(
        "header-runs-plugin",
        REWRITE,
        "key.is(keys::kPluginKey) && !is_named",
        "false && !is_named",
        bats("files/plugin_readers", "only if"),
    ),
    Mutant(
        "stranger-in-list",
        REWRITE,
        "has_reader_list_ && !is_named",
        "false && !is_named",
        bats("files/edit", "refused before"),
    ),
    Mutant(
        "verify-no-file",
        "cmd/commands/verify.cpp",
        "!keyring.senders || has_found_file",
        "true",
        bats("files/senders", "no file"),
    ),
    Mutant(
        "remove-own-key",
        "cmd/readers/lockout.cpp",
        "held == format::KeyHeld::kRecipientsKey",
        "false",
        bats("files/lockouts", "secret key"),
    ),
    Mutant(
        "edit-on-disk",
        "cmd/edit/workspace.cpp",
        "|| !is_in_memory(parent)",
        "|| (is_in_memory(parent) && false)",
        bats("files/edit", "not in memory"),
    ),
    Mutant(
        "inherit-key",
        "cmd/process/environment.cpp",
        "if (key_variables.contains(name)) continue;",
        "",
        bats("files/key_sources", "inherits"),
    ),
]

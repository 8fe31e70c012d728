from . import Mutant, bats

MUTANTS = [
    Mutant(
        "vouch-unchecked",
        "added_.has_sender() && !keyring.senders",
        "false",
        bats("files/senders", "vouch unchecked"),
    ),
    Mutant(
        "lose-sender",
        "&& !added_.has_sender() && !dropped_.sender",
        "&& false",
        bats("files/senders", "lose a sender"),
    ),
    Mutant(
        "header-runs-plugin",
        "key.is(keys::kPluginKey) && !is_named",
        "false && !is_named",
        bats("files/plugin_readers", "only if"),
    ),
    Mutant(
        "stranger-in-list",
        "has_reader_list_ && !is_named",
        "false && !is_named",
        bats("files/edit", "refused before"),
    ),
    Mutant(
        "verify-no-file",
        "if (keyring.senders && !has_found_file)",
        "if (false)",
        bats("files/senders", "no file"),
    ),
    Mutant(
        "verify-empty-tree",
        "if (!job) empty.push_back(operand);",
        "",
        bats("files/mirroring", "all that a walk passes over is counted a"),
    ),
    Mutant(
        "remove-own-key",
        "held == format::KeyHeld::kRecipientsKey",
        "false",
        bats("files/lockouts", "secret key"),
    ),
    Mutant(
        "edit-on-disk",
        "|| !is_in_memory(parent)",
        "|| (is_in_memory(parent) && false)",
        bats("files/edit", "not in memory"),
    ),
    Mutant(
        "inherit-key",
        "if (key_variables.contains(name)) continue;",
        "",
        bats("files/key_sources", "inherits"),
    ),
]

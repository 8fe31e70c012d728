from . import Mutant, bats

MUTANTS = [
    Mutant(
        "plugin-absolute-path",
        "cmd/process/child.cpp",
        "if (!file.starts_with('/')) continue;",
        "",
        bats("files/plugin_faults", "absolute entry"),
    ),
    Mutant(
        "plugin-flood",
        "cmd/keys/plugin_process.cpp",
        "kMostReceived = kMiB;",
        "kMostReceived = 16 * kMiB;",
        bats("files/plugin_faults", "floods"),
    ),
    Mutant(
        "plugin-escaped-text",
        "cmd/keys/plugin_dialogue.cpp",
        "lines += printable(line.substr(0, kLongestLine));",
        "lines += line.substr(0, kLongestLine);",
        bats("files/plugin_faults", "drive the terminal"),
    ),
    Mutant(
        "plugin-environment",
        "cmd/keys/plugin_process.cpp",
        "ChildRole::kHelper",
        "ChildRole::kCommand",
        bats("files/plugins", "sees neither"),
    ),
]

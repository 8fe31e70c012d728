from . import Mutant, bats

MUTANTS = [
    Mutant(
        "plugin-absolute-path",
        "if (!file.starts_with('/')) continue;",
        "",
        bats("files/plugin_faults", "absolute entry"),
    ),
    Mutant(
        "plugin-flood",
        "kMostReceived = kMiB;",
        "kMostReceived = 16 * kMiB;",
        bats("files/plugin_faults", "floods"),
    ),
    Mutant(
        "plugin-escaped-text",
        "lines += printable(line.substr(0, kLongestLine));",
        "lines += line.substr(0, kLongestLine);",
        bats("files/plugin_faults", "drive the terminal"),
    ),
    Mutant(
        "plugin-environment",
        "std::string(state_machine)}, Child::Setup{ChildRole::kHelper",
        "std::string(state_machine)}, Child::Setup{ChildRole::kCommand",
        bats("files/plugins", "sees neither"),
    ),
]

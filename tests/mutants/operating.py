from . import Mutant, bats

MUTANTS = [
    Mutant(
        "upgrade-checked-files",
        "daemon/process/daemon.cpp",
        "files = take_checked_files(",
        "take_checked_files(",
        bats("tunnels/upgrade_command", "files that were checked"),
    ),
    Mutant(
        "upgrade-state-version",
        "daemon/upgrade/successor.cpp",
        " || *version > state_version",
        "",
        bats("tunnels/upgrade_command", "missing, broken or not gcmcryptd"),
    ),
    Mutant(
        "upgrade-listeners",
        "daemon/upgrade/upgrade.cpp",
        "listeners_.try_out(specs);",
        "",
        bats("tunnels/upgrade_command", "listener that cannot be had"),
    ),
    Mutant(
        "upgrade-waiting-revocation",
        "daemon/upgrade/upgrade.cpp",
        "if (next_reload_) kill(getpid(), SIGHUP);",
        "",
        bats("tunnels/upgrade_command", "SIGHUP while the new program is asked"),
    ),
    Mutant(
        "watch-links",
        "daemon/config/files.cpp",
        "return stat(path",
        "return lstat(path",
        bats("tunnels/daemon_reload", "swapped through"),
    ),
    Mutant(
        "exposed-plaintext",
        "daemon/config/config.cpp",
        'table.require("expose"), config, true',
        'table.require("expose"), config, false',
        "unit_daemon --gtest_filter='Modes.*'",
    ),
]

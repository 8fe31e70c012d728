from . import Mutant, bats

MUTANTS = [
    Mutant(
        "upgrade-checked-files",
        "files = take_checked_files(",
        "take_checked_files(",
        bats("tunnels/upgrade_command", "files that were checked"),
    ),
    Mutant(
        "upgrade-state-version",
        " || *version > state_version",
        "",
        bats("tunnels/upgrade_command", "missing, broken or not gcmcryptd"),
    ),
    Mutant(
        "upgrade-listeners",
        "parts_.listeners.try_out(std::move(specs));",
        "",
        bats("tunnels/upgrade_command", "listener that cannot be had"),
    ),
    Mutant(
        "upgrade-waiting-revocation",
        "if (request.is_signalled) kill(getpid(), request.change->signal());",
        "",
        bats("tunnels/upgrade_command", "SIGHUP while the new program is asked"),
    ),
    Mutant(
        "watch-links",
        "stat(path.c_str(), &status) != 0) return {}; const std::array",
        "lstat(path.c_str(), &status) != 0) return {}; const std::array",
        bats("tunnels/daemon_reload", "swapped through"),
    ),
    Mutant(
        "exposed-plaintext",
        'table.require("expose"), config, true',
        'table.require("expose"), config, false',
        "unit_daemon --gtest_filter='Modes.*'",
    ),
]

from . import Mutant, bats

MUTANTS = [
    Mutant(
        "exec-status",
        "cmd/process/command_source.cpp",
        "!ending.was_killed && accepted_[static_cast<size_t>(ending.code)]",
        "!ending.was_killed",
        bats("files/backups", "died"),
    ),
    Mutant(
        "exec-unverified",
        "cmd/commands/decrypt.cpp",
        "decrypt_to(input, nowhere);",
        "",
        bats("files/exec", "never starts"),
    ),
    Mutant(
        "exec-not-killed",
        "cmd/process/command_sink.cpp",
        "if (command != 0) kill_process_tree(command);",
        "if (command != 0) _exit(0);",
        bats("files/exec", "from a pipe"),
    ),
]

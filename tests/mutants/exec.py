from . import Mutant, bats

MUTANTS = [
    Mutant(
        "exec-status",
        "cmd/process/command_source.cpp",
        "if (ending.succeeded()) return 0;",
        "if (!ending.was_killed) return 0;",
        bats("files/backups", "died"),
    ),
]

from . import Mutant, bats

MUTANTS = [
    Mutant(
        "exec-status",
        "cmd/process/command_source.cpp",
        "end.si_code == CLD_EXITED && end.si_status == 0",
        "end.si_code == CLD_EXITED",
        bats("files/backups", "died"),
    ),
]

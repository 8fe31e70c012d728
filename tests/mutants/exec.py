from . import Mutant, bats

MUTANTS = [
    Mutant(
        "exec-status",
        "!ending.was_killed && accepted_[static_cast<size_t>(ending.code)]",
        "!ending.was_killed",
        bats("files/backups", "died"),
    ),
    Mutant(
        "exec-unverified",
        "decrypt_to(input, nowhere);",
        "",
        bats("files/exec", "never starts"),
    ),
    Mutant(
        "exec-not-killed",
        "if (follow_orders(child.id(), all)) _exit(0);",
        "follow_orders(child.id(), all); _exit(0);",
        bats("files/fed_commands", "whichever of ours"),
    ),
]

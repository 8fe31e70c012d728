from . import Mutant, bats

MUTANTS = [
    Mutant(
        "rekey-drop",
        "cmd/commands/rekey.cpp",
        "if (losers.empty()) return;",
        "if (!losers.empty() || listed.size() < 2000) return;",
        bats("files/rekey", "oversight"),
    ),
]

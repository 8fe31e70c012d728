from . import Mutant, bats

MUTANTS = [
    Mutant(
        "rekey-drop",
        "if (!losers.empty()) {",
        "if (losers.size() > 100000) {",
        bats("files/rekey", "oversight"),
    ),
]

from . import Mutant, pytest

MUTANTS = [
    Mutant(
        "half-the-tag",
        "(x[0] ^ y[0]) | (x[1] ^ y[1])",
        "x[0] ^ y[0]",
        "unit_cipher",
    ),
    Mutant("unwiped-forgery", "wipe(plaintext);", "", "unit_cipher"),
    Mutant(
        "iv-counter",
        "htobe64(number)",
        "htobe64(number & 0xff)",
        pytest("interop/test_file_format", "python_reads_ours"),
    ),
    Mutant(
        "iv-counter-high",
        "htobe64(number)",
        "htobe64(number & 0xffffffff)",
        "unit_cipher",
    ),
    Mutant("stale-table", "number >> 8}", "number >> 9}", "unit_cipher"),
    Mutant(
        "kept-table",
        "held_ != Identity{}",
        "held_ == Identity{}",
        "unit_cipher",
    ),
    Mutant(
        "tail-keeps-its-page",
        "kCount > kFirstOnNextPage &&",
        "kCount == kBatch &&",
        "unit_cipher",
    ),
    Mutant("uncarried-counter", "(kBlocks - 2) /", "kBlocks /", "unit_kernels"),
    Mutant(
        "unhashed-aad",
        "start.add(message.aad_hash,",
        "start.add(Vec128::zero(),",
        "unit_kernels",
    ),
]

from . import Mutant, pytest

MUTANTS = [
    Mutant(
        "half-the-tag",
        "lib/cipher/gcm_steps.h",
        "(x[0] ^ y[0]) | (x[1] ^ y[1])",
        "x[0] ^ y[0]",
        "unit_cipher",
    ),
    Mutant("unwiped-forgery", "lib/cipher/gcm_steps.h", "wipe(plaintext);", "", "unit_cipher"),
    Mutant(
        "iv-counter",
        "lib/cipher/record_cipher.cpp",
        "htobe64(number)",
        "htobe64(number & 0xff)",
        pytest("interop/test_file_format", "python_reads_ours"),
    ),
    Mutant(
        "iv-counter-high",
        "lib/cipher/record_cipher.cpp",
        "htobe64(number)",
        "htobe64(number & 0xffffffff)",
        "unit_cipher",
    ),
    Mutant("stale-table", "lib/cipher/counter_table.h", "number >> 8}", "number >> 9}", "unit_cipher"),
    Mutant(
        "kept-table",
        "lib/cipher/counter_table.cpp",
        "held_ != Identity{}",
        "held_ == Identity{}",
        "unit_cipher",
    ),
    Mutant(
        "tail-keeps-its-page",
        "lib/kernels/x86/counters.h",
        "kCount > kFirstOnNextPage &&",
        "kCount == kBatch &&",
        "unit_cipher",
    ),
    Mutant("uncarried-counter", "lib/kernels/x86/counters.h", "(kBlocks - 2) /", "kBlocks /", "unit_kernels"),
    Mutant(
        "unhashed-aad",
        "lib/kernels/x86/gcm_tail.h",
        "start.add(message.aad_hash,",
        "start.add(Vec128::zero(),",
        "unit_kernels",
    ),
]

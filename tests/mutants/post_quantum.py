from . import Mutant, bats, pytest

MUTANTS = [
    Mutant(
        "ml-kem-modulus-check",
        "lib/keys/pq/ml_kem_pke.cpp",
        "if (as_text(test) != as_text(entry<12>(encoded, i))) return false;",
        "",
        pytest("pq/test_pq", "out_of_range"),
    ),
    Mutant(
        "ml-kem-whole-comparison",
        "lib/keys/pq/ml_kem.cpp",
        "i < kCiphertextSize; ++i) difference",
        "i < kCiphertextSize - 1; ++i) difference",
        pytest("pq/test_pq", "rejected_alike"),
    ),
    Mutant(
        "ml-kem-secret-verdict",
        "lib/keys/pq/ml_kem.cpp",
        "return mask_if_equal(difference, 0);",
        "return std::ranges::equal(a, b) ? mask_if_equal(difference, 0) : 0;",
        bats("pq/constant_time", "no secret branch"),
    ),
    Mutant(
        "ml-kem-wiped-stack",
        "lib/keys/pq/wiped_stack.h",
        "16 * kKiB",
        "kKiB",
        "unit_pq",
    ),
]

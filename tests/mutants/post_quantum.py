from . import Mutant, bats, pytest

MUTANTS = [
    Mutant(
        "ml-kem-modulus-check",
        "if (as_text(test) != as_text(entry<12>(encoded, i))) return false;",
        "",
        pytest("pq/test_pq", "out_of_range"),
    ),
    Mutant(
        "ml-kem-whole-comparison",
        "i < kCiphertextSize; ++i) difference",
        "i < kCiphertextSize - 1; ++i) difference",
        pytest("pq/test_pq", "rejected_alike"),
    ),
    Mutant(
        "ml-kem-secret-verdict",
        "return mask_if_equal(difference, 0);",
        "return std::ranges::equal(a, b) ? mask_if_equal(difference, 0) : 0;",
        bats("pq/constant_time", "no secret branch"),
    ),
    Mutant(
        "ml-kem-wiped-stack",
        "area[16 * kKiB]",
        "area[kKiB]",
        "unit_pq",
    ),
]

from . import Mutant

MUTANTS = [
    Mutant(
        "api-callback-result",
        "if (result == static_cast<int64_t>(size)) return;",
        "if (result >= 0) return;",
        "unit_api --gtest_filter='*FailsOrLies*'",
    ),
    Mutant(
        "api-stays-failed",
        "if (status == GCMCRYPT_OK) {",
        "if (is_running = false; true) {",
        "unit_api --gtest_filter='*RefusedUpdate*'",
    ),
    Mutant(
        "api-sender-policy",
        "if (options != nullptr) keyring.senders = options->from;",
        "",
        "unit_api --gtest_filter='*TrustedSender*'",
    ),
    Mutant(
        "api-wiped-cache",
        "cipher::CounterTable::forget_all();",
        "",
        "unit_api --gtest_filter='*ThreadsCache*'",
    ),
    Mutant(
        "api-gcm-verdict",
        "&& !is_authentic ?",
        "&& !is_authentic && in_size == 0 ?",
        "unit_api --gtest_filter='*AnyChangedByte*'",
    ),
]

from . import Mutant

MUTANTS = [
    Mutant(
        "api-callback-result",
        "lib/api/boundary.cpp",
        "if (result == static_cast<int64_t>(size)) return;",
        "if (result >= 0) return;",
        "unit_api --gtest_filter='*FailsOrLies*'",
    ),
    Mutant(
        "api-stays-failed",
        "lib/api/stream.cpp",
        "if (status == GCMCRYPT_OK) {",
        "if (is_running = false; true) {",
        "unit_api --gtest_filter='*RefusedUpdate*'",
    ),
    Mutant(
        "api-sender-policy",
        "lib/api/options.cpp",
        "if (options != nullptr) keyring.senders = options->from;",
        "",
        "unit_api --gtest_filter='*TrustedSender*'",
    ),
    Mutant(
        "api-wiped-cache",
        "lib/api/boundary.cpp",
        "cipher::CounterTable::forget_all();",
        "",
        "unit_api --gtest_filter='*ThreadsCache*'",
    ),
    Mutant(
        "api-gcm-verdict",
        "lib/api/gcm.cpp",
        "&& !is_authentic ?",
        "&& !is_authentic && in_size == 0 ?",
        "unit_api --gtest_filter='*AnyChangedByte*'",
    ),
]

from . import Mutant, pytest

MUTANTS = [
    Mutant(
        "reuse-rekey",
        "channel_->rekey_sending();",
        "",
        pytest("interop/test_reuse", "flow_after_flow"),
    ),
    Mutant(
        "reuse-crossed-abort",
        "has_said_all() ? AbortReason::kRetired : ",
        "",
        "unit_tunnel --gtest_filter='*AnAbortThatCrosses*'",
    ),
    Mutant(
        "reuse-old-receiving-key",
        "channel_->rekey_receiving();",
        "",
        pytest("interop/test_reuse", "key_from_before_done"),
    ),
    Mutant(
        "reuse-old-terms",
        "&& flow().link()->edition() == tunnel_->edition",
        "",
        pytest("interop/test_reuse", "changed_its_terms"),
    ),
]

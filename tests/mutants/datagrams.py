from . import Mutant, pytest

MUTANTS = [
    Mutant(
        "udp-anothers-source",
        "tap_.opener = state_.key +",
        "tap_.opener =",
        pytest("interop/test_datagrams", "belongs_to_one_key"),
    ),
    Mutant(
        "udp-mixed-sources",
        "i != 0 && path.bytes() == batch[i - 1].path.bytes()",
        "i != 0",
        pytest("interop/test_datagrams", "within_one_batch"),
    ),
    Mutant("udp-false-ack", "|| count > sent_", "", pytest("interop/test_datagrams", "a_bad_frame")),
    Mutant(
        "udp-endless-sources",
        "make_room_for(source->peer);",
        "",
        pytest("interop/test_limits", "sources_at_a_client"),
    ),
]

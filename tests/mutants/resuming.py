from . import Mutant

RULES = "unit_tunnel --gtest_filter='Resume.*:*FalseRecords*-*16MiB'"

MUTANTS = [
    Mutant(
        "resume-mac",
        "equal_in_constant_time(ByteView(expected).last(sizeof(Key)), request.mac) &&",
        "",
        RULES,
    ),
    Mutant("resume-replayed", "request.attempt > attempts", "true", RULES),
    Mutant("resume-other-parties", "&& parties() == ticket.parties", "", RULES),
    Mutant("resume-less-secrecy", "(features().hybrid || !ticket.is_hybrid)", "true", RULES),
    Mutant("resume-secret", "fill_random(resumption_->ticket.secret);", "", RULES),
    Mutant("resume-false-ack", "|| ack.received > most", "", RULES),
]

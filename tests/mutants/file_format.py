from . import Mutant, bats, pytest

MUTANTS = [
    Mutant(
        "record-tag",
        "!cipher_.open(number, record, chunk)",
        "(!cipher_.open(number, record, chunk) && record.size() < kRecordSize)",
        bats("files/tampering", "swapped"),
    ),
    Mutant(
        "missing-last-record",
        "sink.write(converter.convert_last(number, held));",
        "if (held != 0 || conversion.in_size < conversion.out_size)"
        "  sink.write(converter.convert_last(number, held));",
        bats("files/tampering", "a cut is noticed"),
    ),
    Mutant(
        "range-trusts-size",
        "range.from_end || end == data_size",
        "end == data_size",
        bats("files/backups", "does not trust"),
    ),
    Mutant(
        "commitment",
        "if (equal_in_constant_time(key_.commitment(),",
        "if (true || equal_in_constant_time(key_.commitment(),",
        bats("files/tampering", "each field"),
    ),
    Mutant(
        "batch-numbers",
        "convert_units(*batch * kBatchUnits,",
        "convert_units(0,",
        pytest("interop/test_file_format", "python_reads_ours"),
    ),
    Mutant(
        "file-key",
        "fill_random(random); const FileKey",
        "fill_random(MutableBytes(random).last(kPayloadSaltSize)); const FileKey",
        pytest("interop/test_file_format", "used_twice"),
    ),
    Mutant(
        "payload-salt",
        "fill_random(random); const FileKey",
        "fill_random(MutableBytes(random).first(sizeof(FileKey))); const FileKey",
        pytest("interop/test_file_format", "used_twice"),
    ),
    Mutant(
        "slot-salt",
        "fill_random(salt); Wrapping",
        "Wrapping",
        pytest("interop/test_file_format", "used_twice"),
    ),
    Mutant(
        "argon2-salt",
        "fill_random(parameters.salt);",
        "",
        pytest("interop/test_file_format", "used_twice"),
    ),
    Mutant("cbc-salt", "fill_random(salt); out.write", "out.write", bats("files/cbc", "salt")),
    Mutant(
        "slot-ephemeral",
        "const auto secret = keys::SecretKey::generate(); const auto agreed = secret.agree(key_);",
        "static const auto secret = keys::SecretKey::generate(); const auto agreed = secret.agree(key_);",
        pytest("interop/test_file_format", "used_twice"),
    ),
]

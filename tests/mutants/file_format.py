from . import Mutant, bats, pytest

MUTANTS = [
    Mutant(
        "record-tag",
        "lib/format/gcm/payload.cpp",
        "!cipher_.open(number, record, chunk)",
        "(!cipher_.open(number, record, chunk) && record.size() < kRecordSize)",
        bats("files/tampering", "swapped"),
    ),
    Mutant(
        "missing-last-record",
        "lib/io/pipeline.cpp",
        "sink.write(converter.convert_last(number, held));",
        "if (held != 0 || conversion.in_size < conversion.out_size)"
        "  sink.write(converter.convert_last(number, held));",
        bats("files/tampering", "a cut is noticed"),
    ),
    Mutant(
        "range-trusts-size",
        "lib/format/gcm/range.cpp",
        "range.from_end || end == data_size",
        "end == data_size",
        bats("files/backups", "does not trust"),
    ),
    Mutant(
        "commitment",
        "lib/format/gcm/unlocked_header.cpp",
        "if (!equal_in_constant_time(",
        "if (false && !equal_in_constant_time(",
        bats("files/tampering", "each field"),
    ),
    Mutant(
        "batch-numbers",
        "lib/io/pipeline.cpp",
        "convert_units(*batch * kBatchUnits,",
        "convert_units(0,",
        pytest("interop/test_file_format", "python_reads_ours"),
    ),
    Mutant(
        "file-key",
        "lib/format/gcm/writer.cpp",
        "fill_random(random);",
        "fill_random(MutableBytes(random).last(kPayloadSaltSize));",
        pytest("interop/test_file_format", "used_twice"),
    ),
    Mutant(
        "payload-salt",
        "lib/format/gcm/writer.cpp",
        "fill_random(random);",
        "fill_random(MutableBytes(random).first(sizeof(FileKey)));",
        pytest("interop/test_file_format", "used_twice"),
    ),
    Mutant(
        "slot-salt",
        "lib/format/gcm/slots/kind.cpp",
        "fill_random(salt);",
        "",
        pytest("interop/test_file_format", "used_twice"),
    ),
    Mutant(
        "argon2-salt",
        "lib/format/gcm/slots/passphrase.cpp",
        "fill_random(parameters.salt);",
        "",
        pytest("interop/test_file_format", "used_twice"),
    ),
    Mutant("cbc-salt", "lib/format/openssl/key.cpp", "fill_random(salt);", "", bats("files/cbc", "salt")),
    Mutant(
        "slot-ephemeral",
        "lib/format/gcm/slots/x25519.cpp",
        "const auto secret =",
        "static const auto secret =",
        pytest("interop/test_file_format", "used_twice"),
    ),
]

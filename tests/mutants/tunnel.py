from . import Mutant, bats, pytest

MUTANTS = [
    Mutant(
        "tunnel-tag",
        "lib/tunnel/record_keys.cpp",
        "return verified;",
        "return verified || number_ > 1;",
        bats("tunnels/tunnel_faults", "damaged or cut"),
    ),
    Mutant(
        "tunnel-counter",
        "lib/tunnel/record_keys.cpp",
        "message);\n  count_record();",
        "message);",
        pytest("interop/test_tunnel", "daemon_as"),
    ),
    Mutant(
        "tunnel-rekey",
        "lib/tunnel/record_keys.cpp",
        "key_ = next_key(key_);",
        "",
        pytest("interop/test_tunnel", "daemon_as"),
    ),
    Mutant(
        "tunnel-ephemeral",
        "lib/tunnel/opening.cpp",
        "write_second(keys::SecretKey::generate(),",
        "write_second(keys::SecretKey(Key()),",
        bats("tunnels/tunnel_faults", "replay"),
    ),
    Mutant(
        "client-ephemeral",
        "lib/tunnel/opening.cpp",
        "write_first(keys::SecretKey::generate(),",
        "write_first(keys::SecretKey(Key()),",
        "unit_tunnel",
    ),
    Mutant(
        "service-name",
        "lib/tunnel/opening.cpp",
        "append(bytes, as_bytes(service));",
        "",
        "unit_tunnel",
    ),
    Mutant(
        "clean-cut",
        "lib/tunnel/flow_closing.cpp",
        "if (!is_delivered()) return;",
        "if (!is_delivered() && !has_failed()) return;",
        bats("tunnels/tunnel_faults", "damaged or cut"),
    ),
    Mutant(
        "damaged-length",
        "lib/tunnel/link.cpp",
        "kSignOfLife = 512",
        "kSignOfLife = 1",
        "unit_tunnel --gtest_filter='*DamagedLength'",
    ),
]

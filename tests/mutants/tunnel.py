from . import Mutant, bats, pytest

MUTANTS = [
    Mutant(
        "tunnel-tag",
        "return verified;",
        "return verified || number_ > 1;",
        bats("tunnels/tunnel_faults", "damaged or cut"),
    ),
    Mutant(
        "tunnel-counter",
        "message);\n  count_record();",
        "message);",
        pytest("interop/test_tunnel", "daemon_as"),
    ),
    Mutant(
        "tunnel-rekey",
        "key_ = next_key(key_);",
        "",
        pytest("interop/test_tunnel", "daemon_as"),
    ),
    Mutant(
        "tunnel-ephemeral",
        "write_second(keys::SecretKey::generate(),",
        "write_second(keys::SecretKey(Key()),",
        "unit_tunnel --gtest_filter=Opening.UsesAFreshEphemeralKeyEachTime",
    ),
    Mutant(
        "client-ephemeral",
        "write_first(keys::SecretKey::generate(),",
        "write_first(keys::SecretKey(Key()),",
        "unit_tunnel --gtest_filter='Opening.*:Frozen.*'",
    ),
    Mutant(
        "service-name",
        "append(bytes, as_bytes(service));",
        "",
        "unit_tunnel --gtest_filter='Opening.*:Frozen.*'",
    ),
    Mutant(
        "clean-cut",
        "if (application_ != nullptr) application_->close();",
        "if (application_ != nullptr) application_->mark_whole(), application_->close();",
        bats("tunnels/tunnel_faults", "damaged or cut"),
    ),
    Mutant(
        "damaged-length",
        "kSignOfLife = 512",
        "kSignOfLife = 1",
        "unit_tunnel --gtest_filter='*DamagedLength'",
    ),
    Mutant(
        "retry-after-open",
        "if (is_open() && !was_turned_away) return false;",
        "",
        "unit_tunnel --gtest_filter='Retries.*'",
    ),
    Mutant(
        "retry-after-ready",
        "give_verdict(!has_failed()); return give_up_retries();",
        "return give_verdict(!has_failed());",
        "unit_tunnel --gtest_filter='Retries.*'",
    ),
    Mutant(
        "hybrid-secret",
        "append(material, secret);",
        "(void)secret;",
        "unit_tunnel --gtest_filter='Frozen.*'",
    ),
    Mutant(
        "hybrid-required",
        "!agreed.hybrid) return Cause::kNotPostQuantum;",
        "false) return Cause::kNotPostQuantum;",
        "unit_tunnel --gtest_filter='Agreement.*'",
    ),
    Mutant(
        "saved-counter",
        'field("number", saved.number);',
        "",
        "unit_daemon --gtest_filter='*Moments*'",
    ),
    Mutant(
        "read-before-judging",
        "ready = {{true, true}, {true, true}};",
        ";",
        "unit_tunnel --gtest_filter='Timers.*'",
    ),
    Mutant(
        "key-first",
        "hybrid_ ? type == kKey : begins_flow",
        "(hybrid_ && type == kKey) || begins_flow",
        pytest("interop/test_tunnel_features", "bad_start"),
    ),
]

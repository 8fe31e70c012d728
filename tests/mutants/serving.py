from . import Mutant, bats, pytest

MUTANTS = [
    Mutant(
        "proxy-header-from-anyone",
        "daemon/connections/accepted_wire.cpp",
        "return network.contains(address_);",
        "return network.contains(address_) || true;",
        bats("tunnels/one_port", "junk from any other"),
    ),
    Mutant(
        "judged-by-the-first-service",
        "daemon/peers/roster.cpp",
        "return tunnel->config.service == service;",
        "return tunnel->config.service == service || true;",
        bats("tunnels/one_port", "share a port"),
    ),
    Mutant(
        "limit-per-peer",
        "daemon/peers/roster.cpp",
        "limits_peers ? config",
        "limits_peers && false ? config",
        bats("tunnels/spares", "stops one peer"),
    ),
    Mutant(
        "revoked-in-an-upgrade",
        "daemon/workers/worker.cpp",
        "is_revoked = connection->reconfigure();",
        "is_revoked = false;",
        pytest("interop/test_handover", "revokes_before"),
    ),
    Mutant(
        "state-left-in-the-memfd",
        "daemon/upgrade/handover.cpp",
        "if (!empty(file))",
        "if (false && !empty(file))",
        pytest("interop/test_handover", "state_is_emptied"),
    ),
]

from . import Mutant, bats, pytest

MUTANTS = [
    Mutant(
        "proxy-header-from-anyone",
        "return network.contains(address_);",
        "return network.contains(address_) || true;",
        bats("tunnels/one_port", "junk from any other"),
    ),
    Mutant(
        "judged-by-the-first-service",
        "by_service.find(service)",
        "by_service.begin()",
        bats("tunnels/one_port", "share a port"),
    ),
    Mutant(
        "limit-per-peer",
        "limits_peers ? config",
        "limits_peers && false ? config",
        bats("tunnels/spares", "stops one peer"),
    ),
    Mutant(
        "revoked-in-an-upgrade",
        "is_revoked = connection.reconfigure();",
        "",
        pytest("interop/test_handover", "revokes_before"),
    ),
    Mutant(
        "state-left-in-the-memfd",
        "if (!empty(file))",
        "if (false && !empty(file))",
        pytest("interop/test_handover", "state_is_emptied"),
    ),
]

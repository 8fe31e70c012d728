from . import Mutant, bats

MUTANTS = [
    Mutant(
        "peer-list",
        "daemon/connections/accepted_wire.cpp",
        "if (!tunnel_->has_peer(",
        "if (false && !tunnel_->has_peer(",
        bats("tunnels/tunnel_faults", "unlisted client never"),
    ),
    Mutant(
        "revoked-peer",
        "daemon/connections/connection.cpp",
        " && tunnel.has_peer(*known)",
        "",
        bats("tunnels/daemon", "revoking a peer"),
    ),
]

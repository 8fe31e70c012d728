from . import Mutant, bats

MUTANTS = [
    Mutant(
        "peer-list",
        "daemon/serve/connection.cpp",
        "if (!tunnel_->has_peer(",
        "if (false && !tunnel_->has_peer(",
        bats("tunnels/tunnel_faults", "unlisted client never"),
    ),
    Mutant(
        "revoked-peer",
        "daemon/serve/connection.cpp",
        "if (!successor->has_peer(",
        "if (false && !successor->has_peer(",
        bats("tunnels/daemon", "revoking a peer"),
    ),
]

from . import Mutant, bats

MUTANTS = [
    Mutant(
        "peer-list",
        "tunnel_->refusal(parties, address_); !refusal.empty()",
        "tunnel_->refusal(parties, address_); false",
        bats("tunnels/tunnel_faults", "unlisted client never"),
    ),
    Mutant(
        "revoked-peer",
        "cause = tunnel.refusal(parties, far_end());",
        "cause;",
        bats("tunnels/daemon", "revoking a peer"),
    ),
]

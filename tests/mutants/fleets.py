from . import Mutant, pytest

MUTANTS = [
    Mutant(
        "a-shared-name",
        "daemon/connections/socks_connection.cpp",
        "named.size() != 1",
        "named.empty()",
        pytest("interop/test_fleet", "shared_reaches_nobody"),
    ),
    Mutant(
        "an-unlisted-port",
        "daemon/peers/roster.cpp",
        "found->second : nullptr;\n}\n\nstd::vector",
        "found->second : tunnel.destination;\n}\n\nstd::vector",
        pytest("interop/test_fleet", "one_target_only"),
    ),
    Mutant(
        "port-zero",
        "lib/net/socks_request.cpp",
        "if (port == 0)",
        "if (false)",
        pytest("interop/test_fleet", "one_target_only"),
    ),
    Mutant(
        "a-request-beyond-the-limit",
        "daemon/connections/socks_connection.cpp",
        "claim(agent, id(), true)",
        "claim(agent, id())",
        pytest("interop/test_fleet", "wait_for_a_spare"),
    ),
]

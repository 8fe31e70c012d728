from . import Mutant, pytest

MUTANTS = [
    Mutant(
        "a-shared-name",
        "named.size() != 1",
        "named.empty()",
        pytest("interop/test_fleet", "shared_reaches_nobody"),
    ),
    Mutant(
        "an-unlisted-port",
        "!= tunnel.ports.end() ? found->second : nullptr",
        "!= tunnel.ports.end() ? found->second : tunnel.destination",
        pytest("interop/test_fleet", "one_target_only"),
    ),
    Mutant(
        "port-zero",
        "if (port == 0) return refused_with",
        "if (false) return refused_with",
        pytest("interop/test_fleet", "one_target_only"),
    ),
    Mutant(
        "a-request-beyond-the-limit",
        "claim(agent, id(), SparePool::Wait::kToOpen)",
        "claim(agent, id())",
        pytest("interop/test_fleet", "wait_for_a_spare"),
    ),
]

from . import Mutant, bats, pytest

MUTANTS = [
    Mutant(
        "proxy-endless-answer",
        "head.size() > kLongestHead",
        "false",
        pytest("interop/test_limits", "endless_answer"),
    ),
    Mutant(
        "proxy-escaped-text",
        '"it answered " + printable(head',
        '"it answered " + std::string(head',
        bats("tunnels/proxies", "drive the terminal"),
    ),
    Mutant(
        "proxy-shown-password",
        'refuse_url("it must end in a host and a port");',
        "refuse_url(std::string(url));",
        bats("tunnels/proxies", "without its password"),
    ),
]

"""The installed manual pages and completions against --help, both ways, in real shells."""

import functools
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from daemons import Daemon, free_address
from running_daemons import ALICE_KEY, public

PROJECT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GCMCRYPT_BUILD", PROJECT / "build/release"))
OPTION = r"(?<![\w-])--?[a-zA-Z][a-z-]*"


def output(*command, **options):
    return subprocess.run(
        command, check=True, stdout=subprocess.PIPE, text=True, timeout=300, **options
    ).stdout


@functools.cache
def help_of(command):
    program, *words = command.split()
    return output(BUILD / "bin" / program, *words, "--help")


def subcommands(command):
    if command == "gcmcryptd":
        return set(re.findall(r"^  gcmcryptd \[-c FILE\] (\w+)", help_of(command), re.M))
    listing = help_of(command).partition("\nCommands:\n")[2].partition("\n\n")[0]
    return {line.split()[0] for line in listing.splitlines()}


def commands(command):
    return [
        command,
        *(found for name in sorted(subcommands(command)) for found in commands(f"{command} {name}")),
    ]


def labels(command):
    """The help's rows, such as "-k, --key FILE", and the option that only a usage line has."""
    rows = set(re.findall(r"^ +((?:-\w, )?--[a-z-]+(?: \S+)?)  ", help_of(command), re.M))
    if option := {"gcmcrypt": "--version"}.get(command):
        assert option in help_of(command)
        rows.add(option)
    return rows


def options(command):
    return {"--help", *re.findall(OPTION, " ".join(labels(command)))}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = tmp_path_factory.mktemp("an install")
    output("cmake", "--install", BUILD, "--prefix", path)
    return path


def page(prefix, name):
    return (prefix / f"share/man/man{name[-1]}/{name}").read_text().replace("\\-", "-")


def tags(text):
    return {
        tag.replace('"', "").replace("  ", " ") for tag in re.findall(r"^\.T[PQ]\n\.BI? (.*)", text, re.M)
    }


@pytest.mark.parametrize("name", ["gcmcrypt.1", "gcmcryptd.8"])
def test_a_page_has_exactly_the_commands_and_options_of_the_help(prefix, name):
    text, every = page(prefix, name), commands(name[:-2])
    assert set(re.findall(r"^\.SS (gcmcryptd?(?: [a-z]+)+)", text, re.M)) == {
        c for c in every if not subcommands(c)
    }
    assert {tag for tag in tags(text) if tag.startswith("-")} == set().union(*map(labels, every))


def test_the_configuration_page_has_exactly_the_keys_that_the_daemon_knows(prefix):
    source = (PROJECT / "daemon/config/config.cpp").read_text()
    daemon, tunnel = page(prefix, "gcmcryptd.toml.5").split(".SS [[tunnel]]")
    for text, table in [(daemon, "kDaemonKeys"), (tunnel, "kTunnelKeys")]:
        assert tags(text) == set(re.findall(r'"(\w+)"', re.search(table + r" =[^;]*", source)[0]))


def test_the_daemons_page_has_exactly_the_metrics_reasons_and_fields_that_it_reports(prefix, stack):
    def names_under(heading):
        # A section ends at the next section, and a subsection at the next heading of either kind.
        pattern = rf"^\.(S[HS]) {heading}\n(.*?)^\.(SH|\1) "
        section = re.search(pattern, page(prefix, "gcmcryptd.8"), re.M | re.S)[2]
        entries = " ".join(re.findall(r"^\.T[PQ]\n\.BR? (.*)", section, re.M))
        return set(re.sub(r'".*?"|{.*?}', "", entries).split())

    relay = {"name": "t", "mode": "relay", "listen": free_address(), "expose": f"udp:{free_address()}"}
    relay |= {"keys": ["server.key"], "peers": [public(ALICE_KEY)]}
    daemon = Daemon(stack, "relay", relay, settings={"metrics": free_address(), "metrics_by_peer": True})
    metrics = "\n".join(daemon.metrics())
    assert names_under("METRICS") == set(re.findall(r"^# TYPE gcmcrypt_(\w+)", metrics, re.M))
    for name in ("handshake_failures_total", "aborts_total", "datagrams_dropped_total"):
        assert names_under(f"Reasons in {name}") == set(re.findall(name + r'{.*reason="(\w+)"', metrics))
    status = daemon.status()
    assert names_under("STATUS FIELDS") == {*status, *status["tunnels"][0]}
    assert names_under("PEER FIELDS") == set(json.loads(daemon.control("peers", "--json"))["peers"][0])


def test_the_pages_examples_work(prefix, tmp_path):
    def example(name):
        return re.search(r"^\.EX\n(.*)^\.EE", page(prefix, name), re.M | re.S)[1]

    (tmp_path / "notes.txt").write_text("notes")
    (tmp_path / "server.toml").write_text(example("gcmcryptd.toml.5"))
    script = example("gcmcrypt.1").replace("pg_dump", "echo")
    script += "cp my.key server.key; touch clients.pub; gcmcryptd -c server.toml check"
    output("sh", "-ec", script, cwd=tmp_path, env={"PATH": f"{prefix}/bin:{os.defpath}"})
    assert (tmp_path / "copy.txt").read_text() == "notes"


@pytest.mark.parametrize("name", ["gcmcrypt.1", "gcmcryptd.toml.5", "gcmcryptd.8"])
def test_a_page_renders_without_a_warning(prefix, name):
    path = prefix / f"share/man/man{name[-1]}/{name}"
    assert output("groff", "-man", "-Tutf8", "-ww", "-z", path, stderr=subprocess.STDOUT) == ""


# In bash and zsh, Ctrl-O inserts every completion, and Ctrl-T appends the line to a file and clears it.
BASHRC = r"""
. /usr/share/bash-completion/bash_completion
record() { printf '%s\n' "$READLINE_LINE" >>~/lines; READLINE_LINE=; }
bind '"\C-o": insert-completions'
bind -x '"\C-t": record'
PS1='ready> '
"""
ZSHRC = r"""
fpath=($INSTALLED/share/zsh/site-functions $fpath)
autoload compinit && compinit -u -D
every() { _main_complete; compstate[insert]=all; compstate[list]= }
record() { print -r -- $BUFFER >>~/lines; BUFFER= }
zle -C every complete-word every
zle -N record
bindkey -e '^O' every '^T' record
PS1='ready> '
"""


@pytest.fixture(params=["bash", "zsh", "fish"])
def complete(request, prefix, tmp_path):
    """Returns what the shell offers at the end of each line. It finds the installed scripts by itself."""
    home, work = tmp_path / "home", tmp_path / "work"
    home.mkdir()
    (work / "folder").mkdir(parents=True)
    (work / "file.key").touch()
    (work / "folder/06:30.gcm").touch()
    (home / ".bashrc").write_text(BASHRC)
    (home / ".zshrc").write_text(ZSHRC)
    environment = {
        "PATH": f"{prefix}/bin:{os.defpath}",
        "HOME": str(home),
        "INSTALLED": str(prefix),
        "XDG_DATA_DIRS": f"{prefix}/share:/usr/share",
        "MY_PASSPHRASE": "x",
    }
    run = functools.partial(output, cwd=work, env=environment)

    def in_fish(lines):
        script = "for line in $argv; echo (complete -C $line | cut -f 1); end"
        return [answer.split() for answer in run("fish", "-c", script, *lines).splitlines()]

    def by_typing(lines):
        keys = "".join(line + "\x0f\x14" for line in lines) + "exit 0\n"
        shell = ["zsh", "-d"] if request.param == "zsh" else ["bash"]
        run("python3", PROJECT / "tests/helpers/terminal.py", "ready> ", keys, "--", *shell)
        recorded = (home / "lines").read_text().splitlines()
        # A line that is unchanged was offered nothing.
        return [
            [] if after == before else after[before.rfind(" ") :].split()
            for before, after in zip(lines, recorded, strict=True)
        ]

    def offered(lines):
        answers = (in_fish if request.param == "fish" else by_typing)(list(lines))
        return {
            line: {word.rpartition("=")[2].replace("\\", "").rstrip("/") for word in answer}
            for line, answer in zip(lines, answers, strict=True)
        }

    return offered


def test_a_shell_offers_exactly_the_commands_and_options_of_the_help(complete):
    every = commands("gcmcrypt") + commands("gcmcryptd")
    assert {"gcmcrypt cbc decrypt", "gcmcrypt connect", "gcmcryptd status"} < set(every)
    expected = {f"{command} -": options(command) for command in every}
    expected |= {f"{command} ": subcommands(command) for command in every if subcommands(command)}
    assert complete(expected) == expected


def test_a_shell_offers_values_and_operands(complete):
    files = {"file.key", "folder"}
    expected = {
        "gcmcrypt encrypt ": files,
        "gcmcrypt encrypt -k fi": {"file.key"},
        "gcmcrypt encrypt --key=fi": {"file.key"},
        "gcmcrypt encrypt --output-dir ": {"folder"},
        "gcmcrypt encrypt --threads ": set(),
        "gcmcrypt encrypt --passphrase-env MY_P": {"MY_PASSPHRASE"},
        "gcmcrypt encrypt -o a:b --exec -- gcmcrypt cbc d": {"decrypt"},
        "gcmcrypt decrypt a.gcm --exec-env -- gcmcrypt cbc d": {"decrypt"},
        "gcmcrypt decrypt -- ": files,
        "gcmcrypt cbc decrypt --md sha": {"sha1", "sha256", "sha384", "sha512"},
        "gcmcrypt cbc decrypt --kdf=l": {"legacy"},
        "gcmcrypt bench gcm": {"gcm-seal", "gcm-open"},
        "gcmcrypt bench cbc-d": {"cbc-decrypt"},
        "gcmcrypt keygen ": set(),
        "gcmcrypt connect ": set(),
        "gcmcrypt verify folder/06:": {"folder/06:30.gcm"},
        "gcmcryptd -c ": files,
        "gcmcryptd -c check re": {"reload", "revoke"},
        "gcmcryptd check ": set(),
    }
    assert complete(expected) == expected

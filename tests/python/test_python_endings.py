"""However a writer ends, only a deliberate finish leaves a valid file; and nothing crashes Python."""

import contextlib
import errno
import gc
import io
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gcmcrypt
import pytest
from python_support import DATA, MIB, decrypted, is_valid, new_files, python_command, run_python, wait_until

pytestmark = pytest.mark.filterwarnings("error")
PIECES = {"wb": b"new" * 30000, "wt": "new" * 30000}


@pytest.fixture(params=["wb", "wt"])
def begin(request):
    """Opens a writer over an old file, and writes to it."""
    Path("file.gcm").write_bytes(gcmcrypt.encrypt(b"old", keys="team.pub"))

    def begun():
        file = gcmcrypt.open("file.gcm", request.param, keys="team.pub")
        file.write(PIECES[request.param])
        file.flush()
        return file

    return begun


def outcome():
    assert new_files() == {"file.gcm"}
    return {b"old": "old", PIECES["wb"]: "new"}[decrypted("file.gcm")]


@pytest.mark.parametrize("end", ["finish", "close"])
def test_a_path_is_replaced_only_at_the_end(begin, end):
    with begin() as file:
        assert outcome() == "old"
        getattr(file, end)()
        assert (outcome(), file.closed) == ("new", True)


@pytest.mark.parametrize("kind", [RuntimeError, KeyboardInterrupt, GeneratorExit])
def test_an_exception_discards(begin, kind):
    with pytest.raises(kind), begin():
        raise kind
    assert outcome() == "old"
    with pytest.warns(RuntimeWarning, match=kind.__name__), pytest.raises(kind), contextlib.closing(begin()):
        raise kind
    assert outcome() == "old"


def test_only_close_takes_a_successful_exit_for_success(begin):
    for manager, code in (lambda file: file, 0), (contextlib.closing, 1), (contextlib.closing, "why"):
        with pytest.warns(RuntimeWarning, match="SystemExit"), pytest.raises(SystemExit), manager(begin()):
            raise SystemExit(code)
        assert outcome() == "old"
    with pytest.raises(SystemExit), contextlib.closing(begin()):
        raise SystemExit(0)
    assert outcome() == "new"


@pytest.mark.parametrize("way", ["with", "finish", "close"])
def test_a_handler_can_save_a_file(begin, way):
    earlier = begin()
    try:
        raise RuntimeError
    except RuntimeError:
        if way == "with":
            with earlier:
                pass
        elif way == "finish":
            earlier.finish()
        else:
            earlier.discard()
            begin().close()
    assert outcome() == "new"


def test_discard_is_silent_and_final(begin):
    with begin() as file:
        file.discard()
    with pytest.raises(gcmcrypt.UsageError, match="was discarded"):
        file.finish()
    assert outcome() == "old"


class Owner:
    def __init__(self, file):
        self.file = file

    def __del__(self):
        self.file.close()


def in_a_cycle(file):
    cycle = [file]
    cycle.append(cycle)


def binary(file):
    return getattr(file, "buffer", file)


@pytest.mark.parametrize(
    "drop",
    [
        lambda file: None,
        in_a_cycle,
        Owner,
        lambda file: io.TextIOWrapper(binary(file)),
        lambda file: io.TextIOWrapper(io.BufferedWriter(binary(file))),
    ],
)
def test_the_garbage_collector_discards_even_through_a_wrapper(begin, drop):
    with pytest.warns(RuntimeWarning, match="file.gcm was discarded"):
        drop(begin())
        gc.collect()
    assert outcome() == "old"


def test_a_clean_exit_tells_of_an_earlier_discard(begin):
    with pytest.warns(RuntimeWarning), pytest.raises(gcmcrypt.Error, match="wrapper"), begin() as file:
        io.TextIOWrapper(binary(file))
    assert outcome() == "old"


@pytest.mark.parametrize("armor", [False, True])
def test_a_file_object_is_left_invalid(armor):
    out = io.BytesIO()
    with pytest.raises(RuntimeError), gcmcrypt.open(out, "wb", keys="team.pub", armor=armor) as file:
        file.write(DATA[:MIB])
        raise RuntimeError
    assert len(out.getvalue()) > MIB and not is_valid(out.getvalue())


def test_a_failed_write_that_is_ignored_still_spoils_the_file():
    class Flaky(io.BytesIO):
        failures = []

        def write(self, data):
            if self.failures:
                raise self.failures.pop()
            return super().write(data)

    out, failure = Flaky(), ConnectionResetError()
    file = gcmcrypt.open(out, "wb", keys="team.pub")
    with pytest.raises(gcmcrypt.Error, match="a write to it failed"), file:
        out.failures.append(failure)
        with pytest.raises(ConnectionResetError) as caught:
            file.write(DATA)
    assert caught.value is failure and not is_valid(out.getvalue())


def test_a_full_disk_raises_and_keeps_the_old_file():
    with pytest.raises(OSError) as caught:
        gcmcrypt.open("/dev/full", "wb", keys="team.pub")
    assert caught.value.errno == errno.ENOSPC
    namespace = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*namespace, "mount", "-t", "tmpfs", "tmpfs", "."]).returncode:
        pytest.skip("cannot mount a small file system")
    os.mkdir("small")
    code = """
        os.system("mount -t tmpfs -o size=1m tmpfs small")
        for data in b"old", bytes(2 << 20):
            try:
                with gcmcrypt.open("small/file", "wb", keys="my.key") as file:
                    file.write(data)
            except OSError as failure:
                print(failure)
        print(os.listdir("small"), gcmcrypt.open("small/file", keys="my.key").read())
    """
    assert subprocess.check_output(namespace + python_command(code), text=True).splitlines() == [
        "[Errno 28] No space left on device: 'small/file'",
        "['file'] b'old'",
    ]


@pytest.mark.parametrize("has_unnamed_files", [True, False])
def test_x_never_replaces_even_a_file_that_appears_meanwhile(monkeypatch, has_unnamed_files):
    if not has_unnamed_files:
        monkeypatch.setattr(os, "O_TMPFILE", os.O_DIRECTORY)  # as a kernel that lacks it reads the flag
    first, second = (gcmcrypt.open("file.gcm", "xb", keys="team.pub") for _ in range(2))
    assert len(new_files()) == (0 if has_unnamed_files else 2)
    first.write(b"old")
    first.finish()
    for attempt in second.finish, lambda: gcmcrypt.open("file.gcm", "x", keys="team.pub"):
        with pytest.raises(FileExistsError):
            attempt()
    assert outcome() == "old"


def test_replacing_keeps_the_mode_and_a_link_and_survives_chdir(begin):
    os.rename("file.gcm", "real")
    os.symlink("real", "file.gcm")
    os.chmod("real", 0o640)
    with contextlib.ExitStack() as later, begin():
        later.enter_context(contextlib.chdir("/"))
    assert (decrypted("real"), os.stat("real").st_mode & 0o777) == (PIECES["wb"], 0o640)
    assert os.readlink("file.gcm") == "real"


def test_an_access_list_that_cannot_be_copied_lets_nobody_else_in():
    """As in a rootless container, where the list names a user who does not exist."""
    Path("file.gcm").touch()
    subprocess.run(["setfacl", "-m", "u:12345:rw,g::-,o::-", "file.gcm"], check=True)
    script = "import gcmcrypt; gcmcrypt.open('file.gcm', 'wb', keys='team.pub').finish()"
    subprocess.run(["unshare", "-r", sys.executable, "-c", script], check=True)
    assert (decrypted("file.gcm"), os.stat("file.gcm").st_mode & 0o777) == (b"", 0o600)


@pytest.mark.parametrize(
    ("path", "kind"), [(".", IsADirectoryError), ("no/file", FileNotFoundError), ("new/", FileNotFoundError)]
)
def test_a_bad_path_is_refused_at_once_by_its_name(path, kind):
    with pytest.raises(kind) as caught:
        gcmcrypt.open(path, "wb", keys="team.pub")
    assert (caught.value.filename, new_files()) == (path, set())


# ---- The end of the process ----


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("pass", 0),
        ("os._exit(0)", 0),
        ("os.kill(os.getpid(), 9)", -9),
        ("import atexit; atexit.register(file.close); 1 / 0", 1),
    ],
)
def test_a_process_that_ends_leaves_nothing(ending, status):
    result = run_python(
        f"file = gcmcrypt.open('out', 'wt', keys='team.pub'); file.write('x' * 99999); {ending}", status
    )
    assert new_files() == set()
    assert ("out was discarded" in result.stderr) == ("os." not in ending)
    assert "Exception ignored" not in result.stderr


def test_atexit_can_finish_a_file_with_a_passphrase():
    run_python("""
        import atexit
        keys = gcmcrypt.Keys("team.pub", passphrase="x")
        atexit.register(lambda: gcmcrypt.open("out", "wb", keys=keys, argon2_cost=(1, 8)).close())
    """)
    assert decrypted("out") == b""


def test_python_exits_while_daemon_threads_work():
    code = """
        import io, threading
        keys, data = gcmcrypt.Keys("my.key"), bytes(1 << 20)
        sealed = gcmcrypt.encrypt(data, keys=keys)
        writer, reader = gcmcrypt.open(os.devnull, "wb", keys=keys), gcmcrypt.open(io.BytesIO(sealed), keys=keys)
        def repeat(work, started):
            while True:
                work()
                started.set()
        for work in lambda: writer.write(data), lambda: reader.read_at(0, 1 << 20), lambda: gcmcrypt.decrypt(sealed, keys=keys):
            threading.Thread(target=repeat, args=(work, started := threading.Event()), daemon=True).start()
            started.wait()
    """  # noqa: E501
    for _ in range(5):
        run_python(code)


# ---- Ctrl-C ----

LONG_CALLS = {
    "write": "with gcmcrypt.open('/dev/null', 'wb', keys='my.key') as file: file.write(zeros)",
    "argon2": "gcmcrypt.open('out', 'wb', keys=gcmcrypt.Keys(passphrase='x'), argon2_cost=(1 << 31, 1024))",
    "pipe": "gcmcrypt.open(sys.stdin.buffer, keys='my.key').read()",
}


@pytest.mark.parametrize("call", LONG_CALLS)
def test_ctrl_c_interrupts_a_call_that_would_never_end(call):
    code = f"""
        import mmap, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        zeros = mmap.mmap(-1, 1 << 42, mmap.MAP_PRIVATE, mmap.PROT_READ)
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        {LONG_CALLS[call]}
    """
    quiet, held = os.pipe()
    result = run_python(code, -signal.SIGINT, stdin=quiet)
    os.close(quiet)
    os.close(held)
    assert result.stderr.endswith("KeyboardInterrupt\n") and new_files() == set()


def test_a_signal_interrupts_one_large_read():
    with gcmcrypt.open("file.gcm", "wb", keys="team.pub") as file:
        file.write(b"\1" * (40 * MIB))
    buffer = bytearray(40 * MIB)

    def interrupt(*_):
        if buffer[0] and not buffer[-1]:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGALRM, interrupt)
    with gcmcrypt.open("file.gcm", keys="my.key") as file:
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
            with pytest.raises(KeyboardInterrupt):
                file.readinto(buffer)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous)
        with pytest.raises(gcmcrypt.Error, match="interrupted"):
            file.read(1)


# ---- Threads and fork ----


def test_other_threads_run_during_a_call():
    code = """
        import threading, time
        keys = gcmcrypt.Keys(passphrase="x")
        work = lambda: gcmcrypt.encrypt(b"", keys=keys, argon2_cost=(1 << 31, 1024))
        threading.Thread(target=work, daemon=True).start()
        while time.process_time() - time.thread_time() < 0.05:
            time.sleep(0.01)
    """
    run_python(code)


def test_threads_share_a_writer_without_mixing_their_writes():
    lines = [bytes([65 + number]) * size + b"\n" for number, size in enumerate([9, 999, 69999, 199999])]
    with gcmcrypt.open("file.gcm", "wb", keys="team.pub") as file, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda line: [file.write(line) for _ in range(30)], lines))
    assert sorted(decrypted("file.gcm").splitlines(True)) == sorted(lines * 30)


def test_a_reader_can_be_closed_under_other_threads():
    Path("file.gcm").write_bytes(gcmcrypt.encrypt(DATA, keys="team.pub"))
    file, started = gcmcrypt.open("file.gcm", keys="my.key"), threading.Event()

    def read():
        with pytest.raises(ValueError, match="closed file"):
            while True:
                assert file.read_at(0, MIB) == DATA[:MIB]
                started.set()

    with ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(read) for _ in range(3)]
        wait_until(started.is_set)
        file.close()
        assert [reader.result() for reader in readers] == [None] * 3


@pytest.mark.parametrize("child", ["file.write('child')", "file.finish()", "file.close()", "pass"])
def test_a_child_can_neither_write_nor_finish_nor_discard_its_parents_file(child):
    result = run_python(f"""
        os.O_TMPFILE = os.O_DIRECTORY  # so that there is a temporary name to lose
        file = gcmcrypt.open("out", "wt", keys="team.pub")
        file.write("before ")
        if not os.fork():
            {child}
            sys.exit()
        os.wait()
        assert not os.path.exists("out")
        file.write("after")
        file.close()
    """)
    assert decrypted("out") == b"before after"
    assert "before fork()" in result.stderr if child.endswith(("')", "finish()")) else result.stderr == ""


def test_children_share_an_inherited_reader_but_not_a_stream():
    Path("binary").write_bytes(gcmcrypt.encrypt(DATA, keys="team.pub"))
    Path("armor").write_bytes(gcmcrypt.encrypt(DATA, keys="team.pub", armor=True))
    result = run_python("""
        binary, armor = (gcmcrypt.open(name, keys="my.key") for name in ("binary", "armor"))
        if not os.fork():
            print(len(binary.read()))
            armor.read()
        os.wait()
        print(binary.read() == armor.read())
    """)
    assert result.stdout.split() == [str(len(DATA)), "True"] and "before fork()" in result.stderr


def test_a_fork_amid_other_threads_work_leaves_the_child_able_to_work():
    run_python("""
        import signal, threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        keys = gcmcrypt.Keys(passphrase="x")
        def work():
            return gcmcrypt.decrypt(gcmcrypt.encrypt(b"data", keys=keys, argon2_cost=(1, 2048)), keys=keys)
        def repeat():
            while work():
                pass
        threading.Thread(target=repeat, daemon=True).start()
        for _ in range(10):
            if not os.fork():
                signal.alarm(60)
                os._exit(work() != b"data")
            assert os.wait()[1] == 0
    """)

"""Reading and writing from Python, against the command and the reference implementation."""

import array
import io
import os
import pickle
import random
import subprocess
import tarfile
import time
import traceback
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import gcmcrypt
import pytest
from gcmcrypt import DamagedError, Keys, SenderError, UsageError, WrongKeyError
from gcmcrypt.fsspec import GcmFileSystem
from python_support import (
    CHEAP,
    CHUNK,
    DATA,
    MIB,
    RECORD,
    command,
    decrypted,
    examples,
    python_command,
    run_python,
)

import file_format as reference  # isort: skip

SIZES = [0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 4 * CHUNK, MIB, len(DATA)]
SOURCES = ["path", "object", "pipe", "armor"]


class Source(io.BytesIO):
    """It counts what is read, and can be made to fail, or to pass for a pipe."""

    fetched = calls = 0
    failure = None
    is_pipe = False

    def seekable(self):
        return not self.is_pipe

    def read(self, size=-1):
        if self.failure:
            raise self.failure
        data = super().read(min(size, 50001) if self.is_pipe else size)
        self.fetched, self.calls = self.fetched + len(data), self.calls + 1
        return data

    read1 = read


def sealed(data, source="object", **options):
    return gcmcrypt.encrypt(data, keys="team.pub", armor=source == "armor", **options)


def opened(content, source, keys="my.key", **options):
    if source in ("path", "armor"):
        Path("file.gcm").write_bytes(content)
        return gcmcrypt.open("file.gcm", keys=keys, **options)
    file = Source(content)
    file.is_pipe = source == "pipe"
    return gcmcrypt.open(file, keys=keys, **options)


@pytest.mark.parametrize("heading", ["Files and bytes", "Keys", "With the standard library", "Senders"])
def test_the_manuals_examples(heading):
    Path("example.py").write_text(examples(heading))
    with open("team.pub", "a") as team:
        team.write(Keys(text=gcmcrypt.keygen()).public())
    Path("photos").mkdir()
    Path("photos/cat.jpg").write_bytes(DATA)
    result = run_python("import runpy; runpy.run_path('example.py', run_name='__main__')")
    expected = [
        line.partition("# prints ")[2] for line in examples(heading).splitlines() if "# prints " in line
    ]
    assert (result.stdout.splitlines(), result.stderr) == (expected, "")
    assert expected


@pytest.mark.parametrize("size", SIZES)
def test_the_reference_reads_what_any_writes_make(size):
    key = bytes(range(32))
    keys = Keys(text=reference.bech32("GCM-SHARED-KEY-", key))
    for pieces in [7, 16383], [65535, 65536, 1], [2 * MIB]:
        with gcmcrypt.open("file.gcm", "w", keys=keys) as file:
            while file.tell() < size:
                for piece in pieces:
                    data = DATA[file.tell() : min(file.tell() + piece, size)]
                    assert file.write(data) == len(data)
        reader = reference.Reader(Path("file.gcm").read_bytes())
        assert reader.data(reader.shared(key)) == DATA[:size]
    assert gcmcrypt.decrypt(reference.Writer(1).shared(key).finish(DATA[:size]), keys=keys) == DATA[:size]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("size", SIZES)
def test_it_reads_what_the_command_wrote(size, source):
    content = command("encrypt", "-R", "team.pub", *["-a"] * (source == "armor"), input=DATA[:size])
    with opened(content, source) as file:
        assert file.seekable() == (source != "pipe")
        assert file.read(5) + file.readline() + file.read(MIB) + file.read() == DATA[:size]
        assert (file.read(), file.tell()) == (b"", size)


@pytest.mark.parametrize("source", ["path", "object", "armor"])
def test_it_seeks_as_any_file_does(source):
    model, chance = io.BytesIO(DATA[:200000]), random.Random(2)
    with opened(sealed(model.getvalue(), source), source) as file:
        for _ in range(60):
            target, whence = chance.randrange(210000), chance.randrange(3)
            offset = target - (0, model.tell(), 200000)[whence]
            assert file.seek(offset, whence) == model.seek(offset, whence)
            ours, theirs = (bytearray(size) for size in [chance.choice([1, CHUNK, 90000])] * 2)
            assert (file.readinto(ours), ours, file.tell()) == (model.readinto(theirs), theirs, model.tell())
        with pytest.raises(ValueError, match="negative"):
            file.seek(-1)


def test_a_file_object_is_used_from_where_it_stands_and_stays_open():
    with open("mixed", "w+b") as outer:
        outer.write(b"preamble")
        with gcmcrypt.open(outer, "wb", keys="team.pub") as file:
            file.write(DATA)
        outer.seek(8)
        with gcmcrypt.open(outer, keys="my.key") as file:
            assert (file.size, file.read_at(MIB, 9), file.read()) == (len(DATA), DATA[MIB : MIB + 9], DATA)
        assert not outer.closed


def test_real_pipes_and_devices():
    code = "import shutil\nwith gcmcrypt.open({}, keys='my.key') as file: shutil.copyfileobj({})"
    Path("data").write_bytes(DATA)
    writer = code.format("'/dev/stdout', 'w'", "open('data', 'rb'), file")
    reader = code.format("sys.stdin.buffer", "file, open('copy', 'wb', 0)")

    with subprocess.Popen(python_command(writer), stdout=subprocess.PIPE) as first:
        run_python(reader, stdin=first.stdout)
    assert Path("copy").read_bytes() == DATA
    with open("held", "w+b") as held:
        subprocess.run(python_command(writer), stdout=held, check=True)
        held.seek(0)
        assert gcmcrypt.decrypt(held.read(), keys="my.key") == DATA


def test_any_buffer_is_written_as_its_bytes_and_a_short_write_loses_nothing():
    class Narrow(io.BytesIO):
        def write(self, data):
            return super().write(data[:5000])

    numbers, out = array.array("d", range(20000)), Narrow()
    with gcmcrypt.open(out, "wb", keys="team.pub") as file:
        assert file.write(numbers) == 160000
        file.writelines([bytearray(b"ab"), memoryview(b"cxdx")[::2], array.array("i")])
        with pytest.raises(TypeError):
            file.write("text")
    assert gcmcrypt.decrypt(out.getvalue(), keys="my.key") == numbers.tobytes() + b"abcd"


def test_text_has_its_encoding_and_line_endings():
    with gcmcrypt.open("file.gcm", "wt", keys="team.pub", encoding="utf-16", newline="\r\n") as file:
        file.reconfigure(write_through=False)
        print("héllo\n世界", file=file)
    assert decrypted("file.gcm") == "héllo\r\n世界\r\n".encode("utf-16")
    with gcmcrypt.open("file.gcm", "rt", keys="my.key", encoding="utf-16") as file:
        assert list(file) == ["héllo\n", "世界\n"]


def test_zip_and_gcmcrypt_itself_nest():
    outer = gcmcrypt.open("file.gcm", "wb", keys="team.pub")
    with outer, gcmcrypt.open(outer, "wb", keys="team.pub") as inner, zipfile.ZipFile(inner, "w") as archive:
        archive.writestr("data", DATA)
    with gcmcrypt.open("file.gcm", keys="my.key") as outer, gcmcrypt.open(outer, keys="my.key") as inner:
        assert zipfile.ZipFile(inner).read("data") == DATA


# ---- What is fetched and held ----


def tar_of(count, size):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for number in range(count):
            member = tarfile.TarInfo(str(number))
            member.size = size
            tar.addfile(member, io.BytesIO(DATA[:size]))
    return archive.getvalue()


@pytest.mark.parametrize(("count", "size", "share"), [(1000, 3500, 1.01), (8, MIB, 0.1)])
def test_listing_a_tar_fetches_nothing_twice_and_skips_large_members(count, size, share):
    source = Source(sealed(tar_of(count, size)))
    with gcmcrypt.open(source, keys="my.key") as file, tarfile.open(fileobj=file) as tar:
        assert len(tar.getnames()) == count
    assert source.fetched < share * len(source.getvalue())
    assert source.calls < 20


def test_a_range_is_one_request_for_little_more():
    source = Source(sealed(DATA * 2))
    with gcmcrypt.open(source, keys="my.key") as file:
        assert source.calls == 2 and source.fetched <= 2 * RECORD
        file.seek(MIB + 1)
        assert file.read(2 * MIB + 5) == (DATA * 2)[MIB + 1 :][: 2 * MIB + 5]
    assert source.calls == 3
    assert source.fetched < 2 * MIB + 6 * RECORD


@pytest.mark.parametrize("source", ["path", "object", "armor"])
def test_an_open_file_holds_at_most_8_mib(source):
    data = bytes(24 * MIB)
    tracemalloc.start()
    try:
        with gcmcrypt.open("file.gcm", "wb", keys="team.pub", armor=source == "armor") as file:
            file.write(data)
        with open("file.gcm", "rb") as raw:
            file = gcmcrypt.open(raw if source == "object" else "file.gcm", keys="my.key")
            assert sum(map(len, iter(lambda: file.read(10000), b""))) == len(data)
        assert tracemalloc.get_traced_memory()[1] < 7 * MIB  # the library's own is under 1 MiB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("source", ["path", "object"])
def test_threads_read_one_file_by_offset(source):
    def check(seed):
        chance = random.Random(seed)
        for _ in range(50):
            offset, size = chance.randrange(len(DATA) + 9), chance.randrange(300000)
            assert file.read_at(offset, size) == DATA[offset : offset + size]

    with opened(sealed(DATA), source) as file, ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(4)))
        assert file.tell() == 0


# ---- Keys and options ----


@pytest.mark.parametrize("kind", ["x25519", "post-quantum", "shared"])
def test_each_kind_of_key_trades_with_the_command(kind):
    text = gcmcrypt.keygen(kind, path="new.key")
    assert (Path("new.key").read_text(), os.stat("new.key").st_mode & 0o777) == (text, 0o600)
    with pytest.raises(FileExistsError):
        gcmcrypt.keygen(kind, path="new.key")
    assert (
        command("decrypt", "-k", "new.key", input=gcmcrypt.encrypt(b"ours", keys=Keys(text=text))) == b"ours"
    )
    theirs = command("encrypt", "-k", "new.key", input=b"theirs")
    assert gcmcrypt.decrypt(theirs, keys=["my.key", Path("new.key")]) == b"theirs"
    if kind != "shared":
        assert Keys("new.key").public() == command("pubkey", "new.key").decode()


def test_passphrases_and_locked_keys():
    locked = gcmcrypt.encrypt(Path("my.key").read_bytes(), keys=Keys(passphrase="cafe\u0301"), **CHEAP)
    reader = reference.Reader(locked)
    assert reader.data(reader.passphrase("caf\u00e9")) == Path("my.key").read_bytes()
    assert reader.bodies[2][:8] == bytes.fromhex("00000001 00000008")
    Path("locked.key").write_bytes(locked)
    assert gcmcrypt.decrypt(sealed(b"data"), keys=Keys("locked.key", unlock="caf\u00e9")) == b"data"
    with pytest.raises(UsageError, match=r"locked.key: it is locked.*unlock="):
        Keys("locked.key")
    with pytest.raises(WrongKeyError, match="locked.key"):
        Keys("locked.key", unlock="other")


def test_a_reader_who_is_passed_over_draws_a_warning():
    Path("mixed.pub").write_text(Path("team.pub").read_text() + "ssh-rsa AAAAB3NzaC1yc2EAAAADAQAB bob\n")
    with pytest.warns(RuntimeWarning, match=r"^mixed\.pub: line 2: .*ssh-rsa") as warned:
        sealed = gcmcrypt.encrypt(b"data", keys=["mixed.pub", "team.pub"])
    assert len(warned) == 1
    assert gcmcrypt.decrypt(sealed, keys="my.key") == b"data"


def test_a_writer_never_replaces_its_own_key_file():
    key = Path("my.key").read_bytes()
    os.symlink("my.key", "link")
    for options in {"keys": "my.key"}, {"keys": Keys("link")}, {"keys": "team.pub", "sender": "my.key"}:
        for opener in partial(gcmcrypt.open, **options), GcmFileSystem(**options).open:
            for path in "./my.key", "link":
                with pytest.raises(UsageError, match="never replaced"), opener(path, "wb"):
                    pass
    assert Path("my.key").read_bytes() == key


def test_the_command_passes_over_what_a_killed_writer_left():
    os.mkdir("tree")
    Path("tree/data").touch()
    run_python("""
import os, gcmcrypt
os.O_TMPFILE = 0  # as on a file system that has no unnamed files
file = gcmcrypt.open("tree/half.gcm", "wb", keys="my.key")
os._exit(0)
""")
    assert len(os.listdir("tree")) == 2
    command("encrypt", "-k", "my.key", "--recursive", "tree", "--output-dir", "mirror")
    assert os.listdir("mirror") == ["data.gcm"]


def test_hidden_recipients_are_not_listed():
    assert [4 in reference.Reader(sealed(b"", hide_recipients=hide)).bodies for hide in (False, True)] == [
        True,
        False,
    ]


def test_no_secret_is_shown_or_pickled():
    secret = gcmcrypt.keygen().strip()
    keys = Keys(text=secret, passphrase="open sesame")
    assert secret[20:40] not in (shown := repr(keys) + repr(vars(keys))) and "sesame" not in shown
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(keys)
    for mistake in secret, secret[:-1], secret.encode(), [secret]:
        with pytest.raises((UsageError, TypeError), match="text=") as caught:
            gcmcrypt.encrypt(b"", keys=mistake)
        assert secret[20:40] not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("mode", "keywords", "kind", "words"),
    [
        ("ab", {}, UsageError, "cannot be changed in place"),
        ("wb", {"encoding": "utf-8"}, UsageError, "only for text"),
        ("wt", {"encoding": "klingon"}, LookupError, "klingon"),
        ("wb", {"keys": []}, UsageError, "no key"),
        ("wb", {"keys": None}, TypeError, "path"),
        ("wb", {"keys": "absent.key"}, FileNotFoundError, "absent.key"),
        ("wb", {"keys": "/dev/zero"}, UsageError, "/dev/zero: too large"),
        ("wb", {"argon2_cost": (1, 1 << 32)}, UsageError, "argon2_cost"),
        ("wb", {"sender": "team.pub"}, UsageError, "a sender is one secret"),
        ("wb", {"require_sender": "team.pub"}, TypeError, "not an option for writing"),
        ("rb", {"sender": "team.pub"}, TypeError, "not an option for reading"),
        ("rb", {"keys": "team.pub"}, UsageError, "no secret key"),
        ("rb", {"max_age": 5}, UsageError, "needs require_sender"),
        ("rb", {"require_sender": "team.pub", "max_age": 0}, UsageError, "positive"),
        ("rb", {"require_sender": []}, UsageError, "no key"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_bad_argument_is_named_and_changes_nothing(mode, keywords, kind, words):
    Path("file.gcm").write_bytes(before := sealed(b"old"))
    with pytest.raises(kind, match=words):
        gcmcrypt.open("file.gcm", mode, **{"keys": "my.key"} | keywords)
    assert Path("file.gcm").read_bytes() == before


# ---- Bad input ----


def read_until_it_raises(kind, content, source, **options):
    released = bytearray()
    with pytest.raises(kind) as caught, opened(content, source, **options) as file:
        while piece := file.read1(CHUNK):
            released += piece
    assert pickle.loads(pickle.dumps(caught.value)).args == caught.value.args
    assert ("file.gcm: " in str(caught.value)) == (source in ("path", "armor"))
    return released


@pytest.mark.parametrize("source", SOURCES)
def test_a_wrong_key_or_sender_releases_nothing(source):
    other = Keys(text=gcmcrypt.keygen())
    content = sealed(DATA[:99999], source, sender=other)
    assert not read_until_it_raises(WrongKeyError, content, source, keys=other)
    assert not read_until_it_raises(SenderError, content, source, require_sender="team.pub")
    assert opened(content, source, require_sender=Keys(text=other.public())).read() == DATA[:99999]


def test_other_readers_must_be_trusted_and_the_file_recent():
    gcmcrypt.keygen(path="other.key")
    content = gcmcrypt.encrypt(b"data", keys=["team.pub", "other.key"], sender="my.key")
    checks = {"keys": "my.key", "require_sender": "team.pub"}
    with pytest.raises(SenderError):
        gcmcrypt.decrypt(content, **checks)
    assert gcmcrypt.decrypt(content, trusted_readers="other.key", max_age=3600, **checks) == b"data"
    assert gcmcrypt.decrypt(content, trust_all_readers=True, **checks) == b"data"
    time.sleep(2.1)
    with pytest.raises(SenderError, match="old"):
        gcmcrypt.decrypt(content, trust_all_readers=True, max_age=0.5, **checks)


@pytest.mark.parametrize("source", ["path", "object", "pipe"])
def test_damage_and_cuts_release_only_what_comes_before(source):
    content = sealed(DATA)
    place = len(sealed(b"")) - 16 + 100 * RECORD
    flipped = content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]
    for bad in flipped, content[:place], content[: place + 500], content[:20], b"", DATA:
        released = read_until_it_raises(DamagedError, bad, source)
        assert DATA[: 100 * CHUNK].startswith(released)
        assert released or bad is not flipped


@pytest.mark.parametrize("is_pipe", [False, True])
def test_a_sources_own_exception_comes_through_and_no_retry_skips_data(is_pipe):
    source = Source(sealed(DATA * 2))
    source.is_pipe = is_pipe
    with gcmcrypt.open(source, keys="my.key") as file:
        assert file.read(10) == DATA[:10]
        failure = source.failure = TimeoutError("the store is slow")
        for _ in range(2):
            with pytest.raises(TimeoutError) as caught:
                file.read(MIB)
            assert caught.value is failure
            source.failure = None
        if not is_pipe:
            file.seek(10)
            assert file.read(MIB) == DATA[10:][:MIB]


def test_a_file_that_shrinks_meanwhile_is_named():
    with opened(sealed(DATA), "path") as file:
        os.truncate("file.gcm", MIB)
        with pytest.raises(gcmcrypt.Error, match="file.gcm: it shrank"):
            file.read()


@pytest.mark.parametrize("source", SOURCES)
def test_a_closed_file_raises_and_keeps_no_descriptor(source):
    before = os.listdir("/proc/self/fd")
    with (
        opened(sealed(b"data", source), source) as reader,
        gcmcrypt.open("out", "w", keys="my.key") as writer,
    ):
        pass
    for use in reader.read, lambda: reader.seek(0), writer.tell, writer.flush, lambda: writer.write(b"x"):
        with pytest.raises(ValueError, match="closed file"):
            use()
    assert len(os.listdir("/proc/self/fd")) <= len(before)

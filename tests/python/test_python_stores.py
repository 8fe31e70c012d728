"""The fsspec protocol, with pandas, pyarrow and Dask, on a real S3 server."""

import gc
import os
import pickle
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import fsspec
import gcmcrypt
import numpy
import pandas
import pyarrow.parquet
import pytest
import s3fs
from python_support import DATA, MIB, decrypted, examples, free_address, is_valid, run_python, wait_until

OPTIONS = {"gcm": {"keys": "my.key"}}


@pytest.fixture(params=["s3", "file", "memory"])
def store(request):
    """The protocol, the store under it, and a folder there."""
    if request.param == "s3":
        request.getfixturevalue("s3")
    url = {"s3": "s3://lake", "file": "file://lake", "memory": f"memory://{time.time_ns()}"}[request.param]
    os.mkdir("lake")
    fs, folder = fsspec.url_to_fs(f"gcm::{url}", **OPTIONS)
    return fs, fs.fs, folder


def stored(store):
    _, under, folder = store
    under.invalidate_cache()
    return {os.path.relpath(name, folder): under.cat_file(name) for name in under.find(folder)}


def test_files_have_their_datas_sizes_and_ranges(store):
    fs, under, folder = store
    fs.makedirs(f"{folder}/sub", exist_ok=True)
    fs.pipe({f"{folder}/a.gcm": DATA, f"{folder}/sub/empty.gcm": b""})
    under.pipe_file(f"{folder}/armor.gcm", gcmcrypt.encrypt(b"text", keys="my.key", armor=True))
    under.pipe_file(f"{folder}/plain", b"not ours")
    assert gcmcrypt.decrypt(stored(store)["a.gcm"], keys="my.key") == DATA

    sizes = {
        f"{folder}/{name}": size for name, size in [("a.gcm", len(DATA)), ("armor.gcm", 4), ("plain", 8)]
    }
    assert {entry["name"]: entry["size"] for entry in fs.ls(folder) if entry["type"] == "file"} == sizes
    assert {name: entry["size"] for name, entry in fs.glob(f"{folder}/[ap]*", detail=True).items()} == sizes
    assert fs.du(folder) == sum(sizes.values())
    assert fs.cat_file(f"{folder}/a.gcm", start=-MIB, end=-5) == DATA[-MIB:-5]
    assert fs.cat_file(f"{folder}/armor.gcm", start=-3) == b"ext"
    with pytest.raises(gcmcrypt.DamagedError, match="plain"):
        fs.cat_file(f"{folder}/plain")

    fs.mv(f"{folder}/a.gcm", f"{folder}/b.gcm")
    fs.get(f"{folder}/b.gcm", "copy")
    fs.put("copy", f"{folder}/c.gcm")
    assert Path("copy").read_bytes() == fs.cat(fs.unstrip_protocol(f"{folder}/c.gcm")) == DATA
    fs.rm([f"{folder}/b.gcm", f"{folder}/plain"])
    assert set(stored(store)) == {"c.gcm", "armor.gcm", "sub/empty.gcm"}


def test_a_calls_own_keys_and_options_count(store):
    fs, _, folder = store
    path = f"{folder}/a.gcm"
    gcmcrypt.keygen(path="other.key")
    fs.pipe_file(path, b"data")
    with pytest.raises(gcmcrypt.SenderError):
        fs.cat_file(path, require_sender="other.key")
    with pytest.raises(TypeError, match="not an option for reading"):
        fs.open(path, sender="other.key")

    fs.pipe_file(path, b"data", keys="other.key", armor=True)
    assert stored(store)["a.gcm"].startswith(b"-----BEGIN")
    assert fs.cat_file(path, keys="other.key") == b"data"
    with pytest.raises(gcmcrypt.WrongKeyError):
        fs.cat_file(path)


def test_a_failed_download_leaves_the_local_file_as_it_was(store):
    fs, under, folder = store
    damaged = bytearray(gcmcrypt.encrypt(bytes(9 * MIB), keys="my.key"))
    damaged[8 * MIB] ^= 1
    # In parts, since rclone answers a request for a range with the checksum of a whole upload.
    with under.open(f"{folder}/a.gcm", "wb", block_size=5 * MIB) as file:
        file.write(damaged)
    os.mkdir("local")
    Path("local/old").write_text("old")
    for name in "local/old", "local/new":
        with pytest.raises(gcmcrypt.DamagedError):
            fs.get(f"{folder}/a.gcm", name)
    assert {path.name: path.read_text() for path in Path("local").iterdir()} == {"old": "old"}

    fs.pipe_file(f"{folder}/a.gcm", b"whole")
    fs.get(folder, "tree/below", recursive=True)
    assert Path("tree/below/a.gcm").read_bytes() == b"whole"


def test_an_object_that_another_client_replaced_after_a_listing_is_read(s3):
    fs, _ = fsspec.url_to_fs("gcm::s3://lake", **OPTIONS)
    fs.pipe_file("lake/a.gcm", b"1")
    fs.ls("lake")
    other = s3fs.S3FileSystem(skip_instance_cache=True)
    other.pipe_file("lake/a.gcm", gcmcrypt.encrypt(b"a longer one", keys="my.key"))
    assert fs.cat_file("lake/a.gcm") == b"a longer one"


@pytest.mark.filterwarnings("ignore:.*was discarded")
def test_a_discarded_upload_leaves_the_old_object(store):
    fs, _, folder = store
    path = f"{folder}/file.gcm"
    fs.pipe_file(path, b"old")
    before = stored(store)

    with pytest.raises(RuntimeError), fs.open(path, "wb", block_size=5 * MIB) as file:
        file.write(DATA * 2)
        raise RuntimeError
    with pytest.raises(RuntimeError), fsspec.open(fs.unstrip_protocol(path), "wt", **OPTIONS) as file:
        file.write("new")
        raise RuntimeError
    for mode, data in ("wb", b"new"), ("wt", "new"):
        fs.open(path, mode).write(data)
        gc.collect()
    with pytest.raises(FileExistsError):
        fs.open(path, "xb")
    with pytest.raises(gcmcrypt.UsageError, match="in place"):
        fs.open(path, "ab")
    assert stored(store) == before

    with fs.open(path, "wb", block_size=5 * MIB) as file:
        file.write(DATA * 2)
    assert fs.cat_file(path) == DATA * 2


@pytest.mark.filterwarnings("ignore:.*was discarded")
def test_pandas_leaves_the_old_table_when_it_fails_halfway(store):
    class Unprintable:
        def __str__(self):
            raise RuntimeError

    url = store[0].unstrip_protocol(f"{store[2]}/table.csv.gcm")
    pandas.DataFrame({"a": [1]}).to_csv(url, index=False, storage_options=OPTIONS)
    with pytest.raises(RuntimeError):
        pandas.DataFrame({"a": [2] * 9999 + [Unprintable()]}).to_csv(
            url, chunksize=99, storage_options=OPTIONS
        )
    assert pandas.read_csv(url, storage_options=OPTIONS).to_dict("list") == {"a": [1]}


@pytest.mark.filterwarnings("ignore:.*was discarded")
def test_pyarrow_leaves_nothing_when_its_caller_fails_halfway(store):
    fs, _, folder = store
    table = pyarrow.table({"a": [1]})
    writer = pyarrow.parquet.ParquetWriter(f"{folder}/table.gcm", table.schema, filesystem=fs)
    with pytest.raises(RuntimeError), writer:
        writer.write_table(table)
        raise RuntimeError
    pyarrow.parquet.ParquetWriter(f"{folder}/table.gcm", table.schema, filesystem=fs).write_table(table)
    gc.collect()
    assert stored(store) == {}


def test_only_paths_travel_and_no_instance_is_confused_with_another():
    secret = Path("my.key").read_text().split()[-1]
    fs = fsspec.filesystem("gcm", keys="my.key", sender="my.key", require_sender="team.pub")
    fs.pipe_file("file.gcm", b"data")
    assert secret.encode() not in pickle.dumps(fs)
    assert pickle.loads(pickle.dumps(fs)).cat_file("file.gcm") == b"data"
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(fsspec.filesystem("gcm", keys=gcmcrypt.Keys("my.key")))
    with pytest.raises(gcmcrypt.UsageError, match="in place of"):
        fsspec.filesystem("gcm", keys=secret)
    with pytest.raises(gcmcrypt.WrongKeyError):
        fsspec.filesystem("gcm", keys=gcmcrypt.Keys(text=gcmcrypt.keygen())).cat_file("file.gcm")
    with pytest.raises(TypeError, match="'require_senders' is not an option"):
        fsspec.filesystem("gcm", keys="my.key", require_senders="team.pub")


def test_the_manuals_data_lake(s3):
    result = run_python(examples("Object stores, pandas and pyarrow"))
    assert result.stdout.splitlines() == ["[9.5, 3.0]", "['Oslo', 'Lima']"]
    assert decrypted(s3.bucket / "sales.parquet.gcm").startswith(b"PAR1")


@pytest.mark.parametrize("library", ["pandas", "pyarrow"])
def test_one_column_fetches_little_more_than_that_column(s3, monkeypatch, library):
    table = pandas.DataFrame(numpy.random.default_rng(1).random((300000, 8)), columns=list("abcdefgh"))
    url = "gcm::s3://lake/table.gcm"
    table.to_parquet(url, storage_options=OPTIONS, row_group_size=100000, use_dictionary=False)

    fetched, call = [], s3fs.S3FileSystem._call_s3

    async def counting(self, method, *arguments, **keywords):
        response = await call(self, method, *arguments, **keywords)
        if method == "get_object":
            fetched.append(response["ContentLength"])
        return response

    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", counting)
    s3fs.S3FileSystem.clear_instance_cache()
    if library == "pandas":
        column = pandas.read_parquet(url, columns=["d"], storage_options=OPTIONS)
    else:
        fs, path = fsspec.url_to_fs(url, **OPTIONS)
        column = pyarrow.parquet.read_table(path, columns=["d"], filesystem=fs).to_pandas()
    assert column.equals(table[["d"]])
    assert 1 < sum(fetched) / (300000 * 8) < 1.15, fetched
    assert len(fetched) < 15


# The first worker to have uploaded a part of partition 2 says so, and waits to be killed.
STALL = """
import os, time, s3fs

def dask_setup(worker):
    upload = s3fs.S3File._upload_chunk
    s3fs.S3FileSystem.default_block_size = 5 << 20

    def stalling(self, final=False):
        result = upload(self, final)
        if "part.2." in self.path and self.parts and not os.path.exists("stalled"):
            with open("pid", "w") as file:
                file.write(str(os.getpid()))
            os.rename("pid", "stalled")
            time.sleep(600)
        return result

    s3fs.S3File._upload_chunk = stalling
"""


def test_a_dask_cluster_outlives_a_worker_that_is_killed_midway(s3):
    Path("stall.py").write_text(STALL)
    address = free_address()
    with ExitStack() as stack:

        def start(*words, **options):
            words = ["setpriv", "--pdeathsig", "KILL", sys.executable, *words]
            process = stack.enter_context(subprocess.Popen(words, **options))
            stack.callback(process.kill)
            return process

        host, port = address.split(":")
        local = ["--host", host, "--no-dashboard", "--dashboard-address", f"{host}:0"]
        start("-m", "distributed.cli.dask_scheduler", "--port", port, *local)
        worker = ["-m", "distributed.cli.dask_worker", address, "--no-nanny", "--nthreads", "1", *local]
        workers = [start(*worker, "--preload", "stall.py", "--local-directory", ".") for _ in range(2)]
        code = examples("A Dask cluster").replace("scheduler:8786", address)
        job = start("-c", code, stdout=subprocess.PIPE, text=True)

        deadline = time.monotonic() + 600
        while not os.path.exists("stalled"):
            assert job.poll() is None and time.monotonic() < deadline
            time.sleep(0.1)
        assert not (s3.bucket / "readings/part.2.parquet").exists()
        os.kill(int(Path("stalled").read_text()), signal.SIGKILL)
        assert job.communicate(timeout=600)[0].splitlines() == ["2800000"]
        wait_until(lambda: {worker.poll() for worker in workers} == {None, -signal.SIGKILL})

    s3fs.S3FileSystem.clear_instance_cache()
    parts = s3fs.S3FileSystem().cat("lake/readings/*")
    assert sorted(parts) == [f"lake/readings/part.{number}.parquet" for number in range(4)]
    assert all(is_valid(content) for content in parts.values())

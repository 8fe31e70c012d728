"""The fsspec protocol `gcm`, which encrypts the files of any other: gcm::s3://bucket/table.parquet.gcm."""

import errno
import os
import posixpath
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, cast

import fsspec
from fsspec.callbacks import DEFAULT_CALLBACK
from fsspec.implementations.chained import ChainedFileSystem
from fsspec.implementations.local import LocalFileSystem

from . import _native
from ._destinations import Destination, destination_at, temporary_name
from ._errors import DamagedError, UsageError
from ._fetcher import Fetcher
from ._keys import AnyKeys, Keys, paths_in
from ._options import Options, Settings, keywords_for
from ._reader import Reader, read_file, read_path
from ._writer import Writer

Info = dict[str, Any]

_OPTIONS = keywords_for(True) | keywords_for(False)

# What neither reads nor writes a file's data is the store's business.
_PASSED_ON = [
    *("exists", "lexists", "isfile", "isdir", "created", "modified", "checksum", "ukey"),
    *("mkdir", "makedirs", "rmdir", "rm", "rm_file", "cp_file", "copy", "mv", "invalidate_cache"),
]


class GcmFileSystem(ChainedFileSystem):  # type: ignore[misc]
    """Shows the data of the encrypted files in a store, under the same names.

    `keys` and the options are those of gcmcrypt.open(), and a call may give its own. Paths are read each time
    that a file is opened, and on the machine that opens it. The store is `fs`, or else `target_protocol` with
    `target_options`.
    """

    protocol = "gcm"
    # fsspec would tell instances apart by the repr of their keys.
    cachable = False

    def __init__(
        self,
        keys: AnyKeys,
        fs: Any = None,
        target_protocol: str = "file",
        target_options: dict[str, Any] | None = None,
        fo: str | None = None,
        **options: Any,
    ) -> None:
        for keyword in options.keys() - _OPTIONS:
            raise TypeError(
                f"{keyword!r} is not an option of gcm; the store's go under its own protocol's name"
            )
        for given in keys, options.get("sender"):
            if given is not None and not isinstance(given, Keys):
                paths_in(given)  # refuses a secret now, before it can travel in a task
        super().__init__()
        self._keys = keys
        self._options = options
        self.fs = fs if fs is not None else fsspec.filesystem(target_protocol, **(target_options or {}))
        self.root_marker = self.fs.root_marker
        # fsspec makes these class methods, but only an instance knows its store.
        self._strip_protocol = self._path_in_store
        self._parent = lambda path: self.fs._parent(self._path_in_store(path))

    def unstrip_protocol(self, name: str) -> str:
        return f"gcm::{self.fs.unstrip_protocol(self._path_in_store(name))}"

    def info(self, path: str, **keywords: Any) -> Info:
        return self._with_data_size(self.fs.info(self._path_in_store(path), **keywords))

    def ls(self, path: str, detail: bool = True, **keywords: Any) -> list[Any]:
        entries = self.fs.ls(self._path_in_store(path), detail=detail, **keywords)
        return self._with_data_sizes(entries) if detail else list(entries)

    # fsspec's own find() and glob() would measure every file that they pass.
    def find(self, path: str, *arguments: Any, **keywords: Any) -> Any:
        return self._found(self.fs.find(self._path_in_store(path), *arguments, **keywords))

    def glob(self, path: str, *arguments: Any, **keywords: Any) -> Any:
        return self._found(self.fs.glob(self._path_in_store(path, keep_slash=True), *arguments, **keywords))

    def get_file(
        self, rpath: str, lpath: Any = None, callback: Any = DEFAULT_CALLBACK, **keywords: Any
    ) -> None:
        """fsspec's own would leave a part of a damaged file in place of what `lpath` held."""
        if not isinstance(lpath, str | os.PathLike) or "outfile" in keywords or self.isdir(rpath):
            super().get_file(rpath, lpath, callback, **keywords)
            return
        os.makedirs(os.path.dirname(os.path.abspath(lpath)), exist_ok=True)
        with self.open(rpath, "rb", **keywords) as source:
            callback.set_size(source.size)
            destination = destination_at(os.fspath(lpath), exclusive=False)
            try:
                while data := source.read(self.blocksize):
                    destination.write(data)
                    callback.relative_update(len(data))
                destination.commit()
            except BaseException:
                destination.discard()
                raise

    def _open(
        self,
        path: str,
        mode: str = "rb",
        block_size: int | None = None,
        autocommit: bool = True,
        **keywords: Any,
    ) -> Reader | Writer:
        if mode not in ("rb", "wb", "xb"):
            raise UsageError(f"mode is r, w or x, not {mode!r}; a file cannot be changed in place")
        writes = mode != "rb"
        if writes and not autocommit:
            raise UsageError("gcm has no transactions; each file is committed when it is finished")
        options = {name: value for name, value in self._options.items() if name in keywords_for(writes)}
        options |= {name: keywords.pop(name) for name in _OPTIONS & keywords.keys()}
        settings = Settings(keywords.pop("keys", self._keys), cast(Options, options), writes=writes)
        is_local = isinstance(self.fs, LocalFileSystem)
        if writes and is_local:
            settings.refuse_key_file(path)
        if writes:
            return Writer(path, settings, lambda: self._destination(path, mode, block_size, keywords))
        if is_local:
            return read_path(path, settings)
        # With the size from an earlier listing, an object that was replaced since would seem damaged.
        self.fs.invalidate_cache(path)
        # The reader has its own cache, and a store's may read 50 MB ahead.
        return read_file(path, settings, self.fs.open(path, "rb", cache_type="none"), is_owned=True)

    def _destination(self, path: str, mode: str, block_size: int | None, keywords: Info) -> Destination:
        if isinstance(self.fs, LocalFileSystem):
            if self.fs.auto_mkdir:
                os.makedirs(os.path.dirname(path), exist_ok=True)
            return destination_at(path, exclusive=mode == "xb")
        _refuse_to_replace(self.fs, path, mode)
        upload = _MultipartUpload if "s3" in self.fs.protocol else _RenamedUpload
        return upload(self.fs, path, mode, block_size=block_size, **keywords)

    def _path_in_store(self, path: Any, *, keep_slash: bool = False) -> Any:
        if isinstance(path, list):
            return [self._path_in_store(each) for each in path]
        url = os.fspath(path)
        url = url.rpartition("::")[2] if url.startswith("gcm::") else url.removeprefix("gcm://")
        return url if keep_slash else self.fs._strip_protocol(url)

    def _found(self, found: list[str] | dict[str, Info]) -> Any:
        return (
            dict(zip(found, self._with_data_sizes(found.values()), strict=True))
            if isinstance(found, dict)
            else found
        )

    def _with_data_sizes(self, entries: Iterable[Info]) -> list[Info]:
        if not self.fs.async_impl:
            return [self._with_data_size(entry) for entry in entries]
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(self._with_data_size, entries))

    def _with_data_size(self, stored: Info) -> Info:
        """It needs no key. What is not ours keeps its stored size, and fails when it is opened."""
        if stored["type"] != "file" or not stored["size"]:
            return stored
        name, size = stored["name"], stored["size"]
        fetcher = Fetcher(
            lambda offset, count: self.fs.cat_file(name, start=offset, end=offset + count), size
        )
        with suppress(DamagedError):
            size = _native.data_size(name, fetcher, size)
        return stored | {key: size for key in stored if key.lower() == "size"}


def _pass_on(method: str) -> None:
    path_count = 2 if method in ("cp_file", "copy", "mv") else 1

    def call(self: GcmFileSystem, *arguments: Any, **keywords: Any) -> Any:
        paths = [path and self._path_in_store(path, keep_slash=True) for path in arguments[:path_count]]
        return getattr(self.fs, method)(*paths, *arguments[path_count:], **keywords)

    setattr(GcmFileSystem, method, call)


for _method in _PASSED_ON:
    _pass_on(_method)


def _refuse_to_replace(store: Any, path: str, mode: str) -> None:
    if mode == "xb" and store.exists(path):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path)


class _Upload(Destination):
    _file: Any

    def abandon(self) -> None:
        # Otherwise its finaliser would upload what it holds.
        if isinstance(self._file, fsspec.spec.AbstractBufferedFile):
            self._file.closed = True


class _MultipartUpload(_Upload):
    """S3 shows an upload only once it is completed."""

    def __init__(self, store: Any, path: str, mode: str, **keywords: Any) -> None:
        super().__init__(store.open(path, mode, autocommit=False, **keywords))
        self._store, self._path = store, path

    def commit(self) -> None:
        self._file.close()
        self._file.commit()
        self._store.invalidate_cache(self._path)

    def discard(self) -> None:
        self.abandon()
        with suppress(Exception):  # it must not hide the failure that led here
            self._file.discard()


class _RenamedUpload(_Upload):
    """Other stores may write in place even if told not to commit, so it has another name at first."""

    def __init__(self, store: Any, path: str, mode: str, **keywords: Any) -> None:
        self._temporary = posixpath.join(posixpath.dirname(path), temporary_name())
        super().__init__(store.open(self._temporary, "wb", **keywords))
        self._store, self._path, self._mode = store, path, mode

    def commit(self) -> None:
        self._file.close()
        _refuse_to_replace(self._store, self._path, self._mode)
        self._store.mv(self._temporary, self._path)

    def discard(self) -> None:
        with suppress(Exception):  # it must not hide the failure that led here
            self._file.close()
        with suppress(Exception):
            self._store.rm_file(self._temporary)

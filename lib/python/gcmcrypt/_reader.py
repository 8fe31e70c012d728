"""Files that decrypt."""

import io
import operator
import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from . import _native
from ._errors import ArmoredError, Error, shown
from ._fetcher import Fetcher, Readable, read_some
from ._options import Settings
from ._signals import interruptibly

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

T = TypeVar("T")

_PIECE_SIZE = 1 << 20
_BUFFER_SIZE = 64 << 10
# Where each byte is fetched, a buffer takes no more than a record's data. The fetcher does the reading ahead.
_FETCHING_BUFFER_SIZE = 16 << 10


class Reader(io.BufferedReader):
    """What open() returns for "rb". It gives only verified data, and seeks if its source does."""

    raw: "_Data"

    @property
    def size(self) -> int | None:
        """Of the data. It is None if the source cannot seek. Armor has to be read through for it."""
        if self.raw.size is None and self.seekable():
            position = self.tell()
            self.raw.size = self.seek(0, os.SEEK_END)
            self.seek(position)
        return self.raw.size

    def read_at(self, offset: int, size: int) -> bytes:
        """Reads without using or moving the position, so that threads can read at once."""
        if offset < 0 or size < 0:
            raise ValueError("an offset or size cannot be negative")
        return self.raw.read_at(offset, size)


class _Data(io.RawIOBase):
    """The position in the data, and what becomes of it when a read fails."""

    mode = "rb"
    size: int | None = None

    def __init__(self, name: str) -> None:
        self._name = name
        self._position = 0
        self._failure: BaseException | None = None
        self.owned: io.IOBase | None = None  # a source to close with it

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        if whence == os.SEEK_CUR:
            offset += self._position
        elif whence == os.SEEK_END:
            offset += self._move_to(sys.maxsize) if self.size is None else self.size
        elif whence != os.SEEK_SET:
            raise ValueError(f"whence value {whence} unsupported")
        if offset < 0:
            raise ValueError(f"negative seek position {offset}")
        self._move_to(operator.index(offset))
        self._position, self._failure = offset, None
        return offset

    def read_at(self, offset: int, size: int) -> bytes:
        raise io.UnsupportedOperation("read_at() needs a binary file that can seek")

    def close(self) -> None:
        super().close()
        self._failure = None
        if self.owned is not None:
            self.owned.close()

    def _move_to(self, offset: int) -> int:
        """Returns how far it could go."""
        return offset

    def _step(self, read: Callable[..., T], *arguments: Any) -> T:
        # BufferedReader drops what it had gathered for a read that fails, so going on would skip data.
        if isinstance(self._failure, Exception):
            raise self._failure
        if self._failure is not None:
            raise Error(f"{shown(self._name)}: a read was interrupted; seek to go on")
        try:
            return read(*arguments)
        except BaseException as failure:
            self._failure = failure
            raise


class _RandomAccess(_Data):
    """A binary file that can seek."""

    size: int
    _reader: "_native.Reader | None" = None

    def __init__(self, name: str, settings: Settings, source: io.FileIO | Fetcher, file_size: int) -> None:
        super().__init__(name)
        self._fetcher = source if isinstance(source, Fetcher) else None
        self._reader, self.size = interruptibly(
            settings.may_run_argon2,
            lambda: _native.open_reader(name, settings.keys, settings.options, source, file_size),
        )

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer", /) -> int:
        reader = self._reader_for(memoryview(buffer).nbytes)
        count = self._step(_native.read_into, self._name, reader, self._position, buffer)
        self._position += count
        return count

    def readall(self) -> bytes:
        data = self._step(self.read_at, self._position, self.size)
        self._position += len(data)
        return data

    def read_at(self, offset: int, size: int) -> bytes:
        return _native.read_bytes(self._name, self._reader_for(size), offset, size)

    def close(self) -> None:
        self._reader = self._fetcher = None  # a thread that is still reading keeps them alive
        super().close()

    def _reader_for(self, size: int) -> "_native.Reader":
        reader, fetcher = self._reader, self._fetcher
        if reader is None:
            raise ValueError("I/O operation on closed file")
        if fetcher is not None:
            fetcher.expect(size)
        return reader


class _InOrder(_Data):
    """Armor, or a pipe. If it can rewind, it seeks back by starting again, as gzip does."""

    _stream: "_native.Stream | None"  # None once the last record has been verified

    def __init__(
        self, name: str, settings: Settings, source: Readable, rewind: Callable[[], object] | None
    ) -> None:
        super().__init__(name)
        self._settings = settings
        self._read = getattr(source, "read1", source.read)
        self._rewind = rewind
        self._start()

    def seekable(self) -> bool:
        return self._rewind is not None

    def readinto(self, buffer: "WriteableBuffer", /) -> int:
        view = memoryview(buffer).cast("B")
        data = self._step(self._take, len(view))
        view[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        whole = io.BytesIO()
        while data := self._step(self._take, _PIECE_SIZE):
            whole.write(data)
        return whole.getvalue()

    def close(self) -> None:
        self._stream, self._ready = None, memoryview(b"")
        super().close()

    def _start(self) -> None:
        if self._rewind is not None:
            self._rewind()
        self._stream, _ = _native.begin(self._name, self._settings.keys, self._settings.options, False)
        self._ready = memoryview(b"")
        self._position, self._failure = 0, None

    def _take(self, size: int) -> memoryview:
        while not self._ready and self._stream is not None:
            update = partial(_native.update, self._name, self._stream)
            update(b"", False)  # fails in a child of fork(), before it can take the parent's input
            piece = read_some(self._read, _PIECE_SIZE)
            may_be_slow = self._settings.may_run_argon2 and self._position == 0
            self._ready = memoryview(interruptibly(may_be_slow, partial(update, piece, not piece)))
            if not piece:
                self._stream = None
        data, self._ready = self._ready[:size], self._ready[size:]
        self._position += len(data)
        return data

    def _move_to(self, offset: int) -> int:
        if offset < self._position or self._failure is not None:
            self._start()
        while self._position < offset and self._step(self._take, offset - self._position):
            pass
        return self._position


def read_path(path: str, settings: Settings) -> Reader:
    return read_file(path, settings, io.FileIO(path), is_owned=True)


def read_file(name: str, settings: Settings, file: Any, *, is_owned: bool = False) -> Reader:
    """The encrypted file is all from where `file` stands. If it `is_owned`, it is closed with the reader."""
    try:
        data, buffer_size = _data_in(name, settings, file, is_owned)
    except BaseException:
        if is_owned:
            file.close()
        raise
    if is_owned:
        data.owned = file
    return Reader(data, buffer_size)


def _data_in(name: str, settings: Settings, file: Any, is_owned: bool) -> tuple[_Data, int]:
    if not _can_seek(file):
        return _InOrder(name, settings, file, None), _BUFFER_SIZE
    start = file.tell()
    file.seek(0, os.SEEK_END)
    file_size = max(file.tell() - start, 0)

    def read_range(offset: int, size: int) -> bytes:
        file.seek(start + offset)
        return read_some(file.read, size)

    with suppress(ArmoredError):
        if is_owned and type(file) is io.FileIO and stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            return _RandomAccess(name, settings, file, file_size), _BUFFER_SIZE
        return _RandomAccess(name, settings, Fetcher(read_range, file_size), file_size), _FETCHING_BUFFER_SIZE
    return _InOrder(name, settings, file, partial(file.seek, start)), _BUFFER_SIZE


def _can_seek(file: Any) -> bool:
    try:
        return bool(file.seekable())
    except AttributeError:  # also raised from within, by a member of a tar stream
        return False

"""Reading ahead in a file that may be far away, and keeping its latest records."""

import errno
import threading
from collections.abc import Callable
from typing import Protocol

RECORD_SIZE = 16400

_LARGEST_FETCH = 4 << 20
_MOST_KEPT = 6 << 20
_MOST_PARTS = 64


class Readable(Protocol):
    def read(self, size: int, /) -> bytes | None: ...


def read_some(read: Callable[[int], bytes | None], size: int) -> bytes:
    data = read(size)
    if data is None:
        raise BlockingIOError(errno.EAGAIN, "the file has no data yet; it must be a blocking one")
    return data


class Fetcher:
    """Gives the library any range of an encrypted file, in few requests and with little to spare.

    `read_range(offset, size)` reads the file itself, for one thread at a time, and may return less.
    """

    def __init__(self, read_range: Callable[[int, int], bytes], file_size: int) -> None:
        self._read_range = read_range
        self._file_size = file_size
        self._lock = threading.Lock()
        self._parts: dict[int, bytes] = {}  # by offset, the latest used last
        self._fetched_to = file_size
        self._ahead = RECORD_SIZE
        self._expected = threading.local()

    def expect(self, data_size: int) -> None:
        """This thread is about to read that much data. The library asks for it piece by piece."""
        # With its tags, a part of a record at each end, and the record that a buffer takes next.
        self._expected.size = data_size + data_size // 1024 + 2 * RECORD_SIZE

    def __call__(self, offset: int, size: int) -> bytes | memoryview:
        front = b""  # a copy, so that the part that it came from can go
        with self._lock:
            while True:
                start, rest = offset + len(front), size - len(front)
                piece = (self._kept_from(start) or self._fetch(start, rest))[:rest]
                self._expected.size = getattr(self._expected, "size", 0) - len(piece)
                # If there is nothing more, the library says that the file has shrunk.
                if len(piece) in (rest, 0):
                    return front + piece if front else piece
                front += piece
                piece.release()

    def _kept_from(self, offset: int) -> memoryview | None:
        for start, part in reversed(self._parts.items()):
            if start <= offset < start + len(part):
                self._parts[start] = self._parts.pop(start)
                return memoryview(part)[offset - start :]
        return None

    def _fetch(self, offset: int, size: int) -> memoryview:
        # Reading ahead doubles for as long as each fetch goes on from the last, or from very near.
        is_in_order = 0 <= offset - self._fetched_to <= RECORD_SIZE
        self._ahead = min(2 * self._ahead, _LARGEST_FETCH) if is_in_order else RECORD_SIZE
        size = min(max(size, self._ahead, getattr(self._expected, "size", 0)), _LARGEST_FETCH)
        limit = min((start for start in self._parts if start > offset), default=self._file_size)
        size = min(size, limit - offset)
        while len(self._parts) >= _MOST_PARTS or sum(map(len, self._parts.values())) + size > _MOST_KEPT:
            del self._parts[next(iter(self._parts))]
        part = self._parts[offset] = self._read_range(offset, size)
        self._fetched_to = offset + len(part)
        return memoryview(part)

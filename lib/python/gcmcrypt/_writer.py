"""Files that encrypt, and are valid only if they were finished on purpose."""

import io
import os
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from types import TracebackType
from typing import TYPE_CHECKING, Any

from . import _native
from ._destinations import Destination
from ._errors import Error, UsageError, shown
from ._options import Settings
from ._signals import interruptibly

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

# Smaller writes are gathered up to this size.
_BUFFER_SIZE = 64 << 10
# Larger ones are cut to this size, which bounds memory and the wait for Ctrl-C.
_PIECE_SIZE = 1 << 20

# How many forks lie behind this process. It is cheaper to ask than the process id.
_forks = 0


def _count_fork() -> None:
    global _forks
    _forks += 1


os.register_at_fork(after_in_child=_count_fork)


class Writer(io.BufferedIOBase):
    """What open() returns for "wb" and "xb".

    A clean exit from `with`, or finish(), makes the file valid. An exception, discard() or the garbage
    collector drops it. close() finishes it unless an exception is unwinding.
    """

    mode = "wb"
    _stream: "_native.Stream | None" = None  # None once closed

    def __init__(self, name: str, settings: Settings, open_destination: Callable[[], Destination]) -> None:
        self._name = name
        self._forks = _forks
        # Reentrant, so that a signal handler gets an error instead of waiting for ever.
        self._lock = threading.RLock()
        self._gathered = bytearray()
        self._position = 0
        # False during each step, and so for good once one was cut short, wherever the exception struck.
        self._is_intact = True
        # Why it was discarded, unless the caller asked for that.
        self._loss: str | None = None
        self._is_finished = False
        self._wrapper_is_garbage = False
        # A file that is opened while an exception is being handled is not what that exception broke.
        self._earlier_exception = sys.exception()

        stream, header = interruptibly(
            settings.may_run_argon2, lambda: _native.begin(name, settings.keys, settings.options, True)
        )
        self._destination = open_destination()
        self._stream = stream
        try:
            self._destination.write(header)
        except BaseException:
            self.discard()
            raise

    @property
    def closed(self) -> bool:
        return self._stream is None

    def writable(self) -> bool:
        return True

    def seekable(self) -> bool:
        """As in gzip, though it can only tell(). Otherwise io would leave out UTF-16's byte order mark."""
        return True

    def tell(self) -> int:
        self._open_stream()
        return self._position

    def write(self, data: "ReadableBuffer", /) -> int:
        self._refuse_in_child()
        view = data if type(data) is bytes else _bytes_of(data)
        size = len(view)
        with self._lock:
            stream = self._begin_step()
            if size < _BUFFER_SIZE:
                self._gathered += view
                if len(self._gathered) >= _BUFFER_SIZE:
                    self._drain(stream)
            else:
                self._drain(stream)
                for start in range(0, size, _PIECE_SIZE):
                    self._encrypt(stream, memoryview(view)[start : start + _PIECE_SIZE])
            self._position += size
            self._is_intact = True
        return size

    def flush(self) -> None:
        """Writes out all whole records. Up to 16 KiB wait for more data, or for the end."""
        self._refuse_in_child()
        with self._lock:
            if not self._is_intact and not self.closed:
                return  # wrappers flush before they close, and close() is what reports the loss
            self._drain(self._begin_step())
            self._destination.flush()
            self._is_intact = True

    def finish(self) -> None:
        """Makes the file valid, and puts it in place. If that cannot be done, it raises."""
        self._refuse_in_child()
        with self._lock:
            if self._is_finished:
                return
            if self.closed:
                raise UsageError(f"{shown(self._name)} was discarded: {self._loss or 'discard() was called'}")
            try:
                self._encrypt(self._begin_step(), self._gathered, is_last=True)
                self._destination.commit()
            except BaseException:
                self._drop("it could not be finished")
                raise
            self._is_finished = True
            self._stream = None

    def discard(self) -> None:
        """Closes the file without making it valid. A path keeps what it had."""
        self._drop(None)

    def close(self) -> None:
        if self.closed:
            return
        if self._forks != _forks:
            self.discard()
        elif cause := self._cause_to_discard():
            self._drop(cause, warn=True)
        else:
            self.finish()

    def __exit__(
        self, kind: type[BaseException] | None, failure: BaseException | None, trace: TracebackType | None
    ) -> None:
        if kind is not None:
            # Nothing else would tell of a loss in a program that exits with 0.
            self._drop(f"{kind.__name__} was raised", warn=_is_success(failure))
        elif not self.closed or self._loss:
            self.finish()

    def __del__(self) -> None:
        self._drop("it was never closed", warn=True)

    def _dealloc_warn(self, _wrapper: object) -> None:
        """io's wrappers call this before close(), when it is the garbage collector that closes them."""
        self._wrapper_is_garbage = True

    def _cause_to_discard(self) -> str | None:
        if self._wrapper_is_garbage:
            return "a wrapper around it was never closed or detached"
        failure = sys.exception()
        if failure is not None and failure is not self._earlier_exception and not _is_success(failure):
            return f"it was closed during {type(failure).__name__}; finish() would have kept it"
        # Python has only atexit's functions left to run, and an exception is what ended it.
        is_exiting = threading.current_thread() is (main := threading.main_thread()) and not main.is_alive()
        if is_exiting and hasattr(sys, "last_value") and not hasattr(sys, "ps1"):
            return "the program ended with an exception"
        if any(frame.f_code.co_name == "__del__" for frame, _ in traceback.walk_stack(sys._getframe())):
            return "it was closed by the garbage collector"
        return None

    def _drop(self, cause: str | None, *, warn: bool = False) -> None:
        if self.closed:
            return
        if self._forks != _forks:
            self._stream = None
            self._destination.abandon()
            return
        # A daemon thread that Python has ended may hold the lock for ever.
        if not self._lock.acquire(blocking=not sys.is_finalizing()):
            return
        try:
            if self._stream is None:
                return
            self._stream, self._loss = None, cause
            self._destination.discard()
        finally:
            self._lock.release()
        if warn:
            warnings.warn(f"{shown(self._name)} was discarded: {cause}", RuntimeWarning, stacklevel=3)

    def _refuse_in_child(self) -> None:
        # The library would refuse too, but only once enough was gathered, which may be never.
        if self._forks != _forks:
            raise UsageError(f"{shown(self._name)} was opened for writing before fork(), in another process")

    def _open_stream(self) -> "_native.Stream":
        if self._stream is None:
            raise ValueError("I/O operation on closed file")
        return self._stream

    def _begin_step(self) -> "_native.Stream":
        stream = self._open_stream()
        if not self._is_intact:
            raise Error(f"{shown(self._name)} cannot be finished: a write to it failed or was interrupted")
        self._is_intact = False
        return stream

    def _drain(self, stream: "_native.Stream") -> None:
        if self._gathered:
            self._encrypt(stream, self._gathered)
            self._gathered.clear()

    def _encrypt(self, stream: "_native.Stream", data: "ReadableBuffer", *, is_last: bool = False) -> None:
        self._open_stream()  # a signal handler may have discarded it
        self._destination.write(
            _native.update(self._name, stream, data, is_last, self._destination.descriptor)
        )


class TextWriter(io.TextIOWrapper):
    """What open() returns for "wt" and "xt". It is finished and discarded as a Writer is."""

    def __init__(self, writer: Writer, encoding: str, errors: str | None, newline: str | None) -> None:
        self._writer = writer
        # No text waits here, so the writer alone knows what the file holds.
        super().__init__(writer, encoding, errors, newline, write_through=True)  # type: ignore[arg-type]

    def reconfigure(self, **changes: Any) -> None:
        changes["write_through"] = True
        super().reconfigure(**changes)

    def finish(self) -> None:
        self._writer.finish()

    def discard(self) -> None:
        self._writer.discard()

    def close(self) -> None:
        self._writer.close()

    def __exit__(
        self, kind: type[BaseException] | None, failure: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._writer.__exit__(kind, failure, trace)

    def __del__(self) -> None:
        """The writer discards itself, once nothing else has it."""


def _is_success(failure: BaseException | None) -> bool:
    return isinstance(failure, SystemExit) and failure.code in (None, 0)


def _bytes_of(data: "ReadableBuffer") -> bytes | memoryview:
    view = memoryview(data)
    return view.cast("B") if view.c_contiguous and view.nbytes else view.tobytes()

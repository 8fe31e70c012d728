"""The keywords that open(), encrypt(), decrypt() and the fsspec protocol share."""

import math
import os
from datetime import timedelta
from typing import TypedDict

from . import _native
from ._errors import UsageError, shown
from ._keys import AnyKeys, as_keys


class WriteOptions(TypedDict, total=False):
    armor: bool
    hide_recipients: bool
    argon2_cost: tuple[int, int] | None  # passes, and KiB
    sender: AnyKeys | None


class ReadOptions(TypedDict, total=False):
    allow_costly_kdf: bool
    require_sender: AnyKeys | None
    trusted_readers: AnyKeys | None
    trust_all_readers: bool
    max_age: float | timedelta | None


class Options(WriteOptions, ReadOptions, total=False):
    pass


_FLAGS = {"armor": 1, "hide_recipients": 2, "allow_costly_kdf": 4, "trust_all_readers": 8}


def keywords_for(writes: bool) -> frozenset[str]:
    return (WriteOptions if writes else ReadOptions).__optional_keys__


class Settings:
    """Keys and options, as the library takes them."""

    def __init__(self, keys: AnyKeys, options: Options, *, writes: bool) -> None:
        # One that was ignored could leave a caller believing that senders are checked.
        for keyword in options.keys() - keywords_for(writes):
            raise TypeError(f"{keyword!r} is not an option for {'writing' if writes else 'reading'}")
        for keyword in "trusted_readers", "trust_all_readers", "max_age":
            if options.get(keyword) and options.get("require_sender") is None:
                raise UsageError(f"{keyword} needs require_sender")

        loaded = as_keys(keys)
        sender = None if (given := options.get("sender")) is None else as_keys(given)
        self._key_files = loaded._real_paths | (sender._real_paths if sender else set())
        self.keys = loaded._handle
        self.may_run_argon2 = loaded._has_passphrase
        self.options = _native.new_options(
            sum(flag for keyword, flag in _FLAGS.items() if options.get(keyword)),
            _argon2_cost(options.get("argon2_cost")),
            _handle(sender),
            _handle(options.get("require_sender")),
            _handle(options.get("trusted_readers")),
            _seconds(options.get("max_age")),
        )

    def refuse_key_file(self, output: str) -> None:
        if os.path.realpath(output) in self._key_files:
            raise UsageError(
                f"{shown(output)}: the output is also one of its key files, and is never replaced"
            )


def _handle(keys: AnyKeys | None) -> "_native.Keys | None":
    return None if keys is None else as_keys(keys)._handle


def _argon2_cost(cost: tuple[int, int] | None) -> tuple[int, int]:
    if cost is None:
        return 0, 0
    passes, memory_kib = cost
    if not (0 < passes < 1 << 32 and 0 < memory_kib < 1 << 32):
        raise UsageError("argon2_cost is passes and KiB, each from 1 to 2**32 - 1")
    return passes, memory_kib


def _seconds(max_age: float | timedelta | None) -> int:
    if max_age is None:
        return 0
    seconds = max_age.total_seconds() if isinstance(max_age, timedelta) else max_age
    if not seconds > 0:
        raise UsageError("max_age must be positive")
    return math.ceil(min(seconds, 1 << 63))

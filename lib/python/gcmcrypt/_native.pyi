"""The C API, as gcmcrypt.h describes it. `name` is what a failure should call the file."""

from collections.abc import Callable
from io import FileIO
from typing import NewType, TypeAlias

from _typeshed import ReadableBuffer, WriteableBuffer

Keys = NewType("Keys", object)
Options = NewType("Options", object)
Stream = NewType("Stream", object)
Reader = NewType("Reader", object)

# Given an offset and a size, it returns exactly those bytes of the encrypted file.
Fetch: TypeAlias = Callable[[int, int], ReadableBuffer]

def version() -> str: ...
def keygen(kind: int, /) -> str: ...
def new_keys() -> Keys: ...
def add_keys(name: str, keys: Keys, text: str | ReadableBuffer, unlock: str | bytes | None, /) -> str: ...
def add_passphrase(keys: Keys, passphrase: str | bytes, /) -> None: ...
def public_keys(keys: Keys, /) -> str: ...
def new_options(
    flags: int,
    argon2_cost: tuple[int, int],  # zeros for the default
    sender: Keys | None,
    senders: Keys | None,
    readers: Keys | None,
    max_age: int,
    /,
) -> Options: ...

# Each returns its output, unless that went to `descriptor`. One thread at a time may use a stream.
def begin(name: str, keys: Keys, options: Options, encrypts: bool, /) -> tuple[Stream, bytes]: ...
def update(
    name: str, stream: Stream, data: ReadableBuffer, is_last: bool, descriptor: int = -1, /
) -> bytes: ...

# It also returns the data's size. A reader keeps its own copy of a file's descriptor.
def open_reader(
    name: str, keys: Keys, options: Options, source: FileIO | Fetch, file_size: int, /
) -> tuple[Reader, int]: ...
def read_bytes(name: str, reader: Reader, offset: int, size: int, /) -> bytes: ...
def read_into(name: str, reader: Reader, offset: int, buffer: WriteableBuffer, /) -> int: ...
def data_size(name: str, fetch: Fetch, file_size: int, /) -> int: ...

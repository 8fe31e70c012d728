"""The functions that most programs need."""

import io
import os
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, Unpack, cast, overload

from ._destinations import Destination, Writable, destination_at
from ._errors import UsageError
from ._fetcher import Readable
from ._keys import AnyKeys
from ._options import Options, ReadOptions, Settings, WriteOptions
from ._reader import Reader, read_file, read_path
from ._writer import TextWriter, Writer

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]

_MODES = [action + form for action in "rwx" for form in ("", "b", "t")]


@overload
def open(
    file: _Path | Readable, mode: Literal["r", "rb"] = "rb", *, keys: AnyKeys, **options: Unpack[ReadOptions]
) -> Reader: ...
@overload
def open(
    file: _Path | Writable,
    mode: Literal["w", "wb", "x", "xb"],
    *,
    keys: AnyKeys,
    **options: Unpack[WriteOptions],
) -> Writer: ...
@overload
def open(
    file: _Path | Readable,
    mode: Literal["rt"],
    *,
    keys: AnyKeys,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    **options: Unpack[ReadOptions],
) -> io.TextIOWrapper: ...
@overload
def open(
    file: _Path | Writable,
    mode: Literal["wt", "xt"],
    *,
    keys: AnyKeys,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    **options: Unpack[WriteOptions],
) -> TextWriter: ...
def open(
    file: Any,
    mode: str = "rb",
    *,
    keys: AnyKeys,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    **options: Any,
) -> Reader | Writer | io.TextIOWrapper:
    """Opens an encrypted file, as gzip.open() does a compressed one.

    `file` is a path, or a binary file that stays open afterwards. `mode` is "r", "w" or "x", and then "t" for
    text. `keys` is a Keys, the path of a key file, or a list of paths.
    """
    if mode not in _MODES:
        raise UsageError(
            f"mode is one of {', '.join(_MODES)}, not {mode!r}; a file cannot be changed in place"
        )
    if "t" not in mode and (encoding, errors, newline) != (None, None, None):
        raise UsageError("encoding, errors and newline are only for text modes")
    writes = "r" not in mode
    settings = Settings(keys, cast(Options, options), writes=writes)
    binary = _open_writer(file, settings, "x" in mode) if writes else _open_reader(file, settings)
    if "t" not in mode:
        return binary
    try:
        if isinstance(binary, Writer):
            return TextWriter(binary, io.text_encoding(encoding), errors, newline)
        return io.TextIOWrapper(binary, io.text_encoding(encoding), errors, newline)
    except BaseException:
        (binary.discard if isinstance(binary, Writer) else binary.close)()
        raise


def encrypt(data: "ReadableBuffer", *, keys: AnyKeys, **options: Unpack[WriteOptions]) -> bytes:
    """Returns a whole encrypted file."""
    file = io.BytesIO()
    with open(file, "wb", keys=keys, **options) as writer:
        writer.write(data)
    return file.getvalue()


def decrypt(data: "ReadableBuffer", *, keys: AnyKeys, **options: Unpack[ReadOptions]) -> bytes:
    """Returns the data of a whole encrypted file, binary or armored, once all of it is verified."""
    with open(io.BytesIO(data), "rb", keys=keys, **options) as reader:
        return reader.read()


def _open_reader(file: Any, settings: Settings) -> Reader:
    if isinstance(file, str | bytes | os.PathLike):
        return read_path(os.fsdecode(file), settings)
    return read_file(_name_of(file, "read"), settings, file)


def _open_writer(file: Any, settings: Settings, exclusive: bool) -> Writer:
    if isinstance(file, str | bytes | os.PathLike):
        path = os.fsdecode(file)
        settings.refuse_key_file(path)
        return Writer(path, settings, lambda: destination_at(path, exclusive=exclusive))
    return Writer(_name_of(file, "write"), settings, lambda: Destination(file))


def _name_of(file: object, method: str) -> str:
    if isinstance(file, io.TextIOBase) or not hasattr(file, method):
        raise TypeError(f"expected a path, or a binary file to {method}, not {type(file).__name__}")
    name = getattr(file, "name", None)
    return name if isinstance(name, str) else "the encrypted file"

"""Making and loading keys."""

import mmap
import os
import re
import warnings
from collections.abc import Iterable
from typing import Literal, NoReturn, TypeAlias

from . import _native
from ._destinations import NewFile
from ._errors import UsageError, shown
from ._signals import interruptibly

Path: TypeAlias = str | os.PathLike[str]

_KINDS = {"x25519": 1, "post-quantum": 2, "shared": 3}
# More than the library accepts, so that it is the one to refuse.
_MOST_READ = 8 << 20
_KEY_TEXT = re.compile(
    r"-KEY-(PQ-)?1\w{20}|AGE-PLUGIN-\S+-1\w{20}|-----BEGIN |^(gcm|age)1\w{50}|^ssh-ed25519 ", re.IGNORECASE
)


class Keys:
    """Who can read what is written, or what a reader tries. It never changes, so threads may share it.

    `files` are key or recipients files, and `text` is what one would hold. `passphrase` encrypts or decrypts
    by itself, whereas `unlock` only opens those key files that are locked.
    """

    def __init__(
        self,
        *files: Path,
        text: str | bytes | None = None,
        passphrase: str | bytes | None = None,
        unlock: str | bytes | None = None,
    ) -> None:
        if not files and text is None and passphrase is None:
            raise UsageError("no key was given")
        self._handle = _native.new_keys()
        self._has_passphrase = passphrase is not None
        paths = [checked_path(file) for file in files]
        self._real_paths = {os.path.realpath(path) for path in paths}

        def fill() -> None:
            for path in paths:
                self._add_file(path, unlock)
            if text is not None:
                self._add("the key's text", text, unlock)
            if passphrase is not None:
                _native.add_passphrase(self._handle, passphrase)

        interruptibly(unlock is not None, fill)

    def _add_file(self, path: str, unlock: str | bytes | None) -> None:
        # Unlike bytes, a mapping leaves no copy of the secret in this process.
        with open(path, "rb") as file, mmap.mmap(-1, _MOST_READ, mmap.MAP_PRIVATE) as memory:
            size = file.readinto(memory)
            with memoryview(memory)[:size] as text:
                self._add(path, text, unlock)

    def _add(self, name: str, text: str | bytes | memoryview, unlock: str | bytes | None) -> None:
        for line in _native.add_keys(name, self._handle, text, unlock).splitlines():
            warnings.warn(shown(name) + line.removeprefix("the key file"), RuntimeWarning, stacklevel=1)

    def public(self) -> str:
        """A recipients file, with a line for each key that is, or has, a public key."""
        return _native.public_keys(self._handle)

    def __reduce__(self) -> NoReturn:
        raise TypeError("gcmcrypt.Keys cannot be pickled; give the other process the path of a key file")


AnyKeys: TypeAlias = Keys | Path | Iterable[Path]


def paths_in(keys: Path | Iterable[Path]) -> list[str]:
    several = isinstance(keys, Iterable) and not isinstance(keys, str | bytes | bytearray)
    return [checked_path(path) for path in (keys if several else [keys])]  # type: ignore[union-attr]


def as_keys(keys: AnyKeys) -> Keys:
    return keys if isinstance(keys, Keys) else Keys(*paths_in(keys))


def checked_path(path: object) -> str:
    """A key that is given in place of its path would be shown by FileNotFoundError."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"expected a key file's path, not {type(path).__name__}; Keys(text=) takes a key")
    name = os.fsdecode(path)
    if _KEY_TEXT.search(name) and not os.path.exists(name):
        raise UsageError("a key was given in place of a key file's path; use Keys(text=)")
    return os.path.expanduser(name)


def keygen(kind: Literal["x25519", "post-quantum", "shared"] = "x25519", *, path: Path | None = None) -> str:
    """Returns a new secret key, as the text of a key file. With `path`, it also saves that, as a new file
    that only its owner can read."""
    if kind not in _KINDS:
        raise UsageError(f"a key's kind is one of {', '.join(_KINDS)}, not {kind!r}")
    text = _native.keygen(_KINDS[kind])
    if path is not None:
        file = NewFile(checked_path(path), exclusive=True, permissions=0o600, durable=True)
        try:
            file.write(text.encode())
            file.commit()
        finally:
            file.discard()
    return text

"""The library's statuses, as exceptions."""

import errno
import os
import re
from typing import NoReturn


class Error(Exception):
    """Any failure of gcmcrypt's own. A failing file or disk raises its usual exception instead."""


class UsageError(Error, ValueError):
    """A bad argument or key, or a call out of order."""


class WrongKeyError(Error):
    """No given key opens the file."""


class DamagedError(Error):
    """The file is damaged, truncated, tampered with, or not in this format."""


class SenderError(Error):
    """The file is not shown to come from a trusted sender."""


class ArmoredError(UsageError):
    """The file can be read only in order."""


_BY_STATUS = {2: UsageError, 3: WrongKeyError, 4: DamagedError, 5: SenderError}


def raise_for(status: int, system_errno: int, message: str, name: str | None) -> NoReturn:
    """Called by _native."""
    if status == 2 and system_errno == errno.ESPIPE:
        raise ArmoredError(message)
    if system_errno == errno.ENOMEM:
        raise MemoryError(message)
    if system_errno:
        raise OSError(system_errno, os.strerror(system_errno), name)
    if message.startswith("the read_at callback"):
        message = "the encrypted file: it shrank while it was read"
    message = message.replace("use gcmcrypt_keys_add_locked()", "give its passphrase as Keys(..., unlock=)")
    if name is not None:
        message = re.sub("^the (encrypted|key) file", lambda _: shown(name), message)
    raise _BY_STATUS.get(status, Error)(message)


def shown(name: str) -> str:
    """A file's name, fit for a terminal or a log."""
    return name if name.isprintable() else repr(name)

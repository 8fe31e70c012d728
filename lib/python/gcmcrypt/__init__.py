"""Reads and writes gcmcrypt's encrypted files.

with gcmcrypt.open("log.txt.gcm", "wt", keys="team.pub") as file:
    file.write("hello\\n")
"""

from . import _native
from ._errors import DamagedError, Error, SenderError, UsageError, WrongKeyError
from ._keys import Keys, keygen
from ._open import decrypt, encrypt, open
from ._reader import Reader
from ._writer import TextWriter, Writer

__all__ = [
    "DamagedError",
    "Error",
    "Keys",
    "Reader",
    "SenderError",
    "TextWriter",
    "UsageError",
    "Writer",
    "WrongKeyError",
    "decrypt",
    "encrypt",
    "keygen",
    "open",
]
__version__ = _native.version()

# So that tracebacks say gcmcrypt.DamagedError.
for _name in __all__:
    globals()[_name].__module__ = __name__

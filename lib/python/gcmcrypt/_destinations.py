"""Where a writer's output goes, and how it is kept or dropped."""

import errno
import io
import os
import secrets
import stat
from contextlib import suppress
from typing import Protocol

_ACL = "system.posix_acl_access"


class Writable(Protocol):
    def write(self, data: bytes, /) -> int | None: ...


class Destination:
    """A file that the caller opened, and will close."""

    def __init__(self, file: Writable) -> None:
        self._file = file

    @property
    def descriptor(self) -> int:
        """A regular file's, if the library may write to it directly."""
        return -1

    def write(self, data: bytes) -> None:
        while data:
            count = self._file.write(data)
            if count == 0 or (count is None and isinstance(self._file, io.RawIOBase)):
                raise BlockingIOError(errno.EAGAIN, "the file takes no more data; it must be a blocking one")
            data = b"" if count is None else data[count:]

    def flush(self) -> None:
        if hasattr(self._file, "flush"):
            self._file.flush()

    def commit(self) -> None:
        """The output is whole."""
        self.flush()

    def discard(self) -> None:
        """Drops whatever has not been committed."""

    def abandon(self) -> None:
        """Lets go in a child of fork(), where the output is the parent's."""


class OpenedFile(Destination):
    """A pipe or a device that we opened."""

    _file: io.FileIO

    def commit(self) -> None:
        self._file.close()

    def discard(self) -> None:
        with suppress(OSError):
            self._file.close()

    def abandon(self) -> None:
        self._file.close()


class NewFile(OpenedFile):
    """A regular file, which gets its name only once it is whole. As with the command, one that replaces
    another is on disk first."""

    def __init__(
        self, path: str, *, exclusive: bool, permissions: int = 0o666, durable: bool = False
    ) -> None:
        if exclusive and os.path.lexists(path):
            raise _os_error(errno.EEXIST, path)
        self._path = os.path.realpath(path)
        self._exclusive = exclusive
        self._durable = durable
        self._directory = os.path.dirname(self._path)
        self._temporary = os.path.join(self._directory, temporary_name())
        try:
            self._create(permissions)
        except OSError as failure:
            raise _os_error(failure.errno, path) from None

    def _create(self, permissions: int) -> None:
        # An unnamed file leaves nothing behind a kill. Not all file systems have them, and they need /proc.
        self._is_named = True
        if os.path.isdir("/proc/self/fd"):
            with suppress(OSError):
                descriptor = os.open(self._directory, os.O_WRONLY | os.O_TMPFILE, permissions)
                self._is_named = False
        if self._is_named:
            descriptor = os.open(self._temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, permissions)
        self._file = io.FileIO(descriptor, "w")

    @property
    def descriptor(self) -> int:
        return self._file.fileno()

    def commit(self) -> None:
        replaces = not self._exclusive and os.path.exists(self._path)
        if replaces:
            self._take_permissions()
        if replaces or self._durable:
            os.fsync(self.descriptor)
        if not self._is_named:
            # The path is absolute. A dir_fd only makes Python call linkat(), which can follow it.
            os.link(f"/proc/self/fd/{self.descriptor}", self._temporary, src_dir_fd=self.descriptor)
            if replaces or self._durable:
                os.fsync(self.descriptor)  # Btrfs skips a file that has no name
        self._file.close()  # NFS reports a full disk only now
        if self._exclusive:
            self._name_without_replacing()
        else:
            os.replace(self._temporary, self._path)
        if replaces or self._durable:
            _sync_directory(self._directory)

    def _take_permissions(self) -> None:
        old = os.stat(self._path)
        mode = old.st_mode & 0o777
        try:
            os.fchown(self.descriptor, -1, old.st_gid)
        except OSError:
            mode &= ~0o070 | (mode & 0o007) << 3  # our group gets no more than everyone had
        with suppress(OSError):
            os.removexattr(self.descriptor, _ACL)  # the directory's default
        try:
            os.setxattr(self.descriptor, _ACL, os.getxattr(self._path, _ACL))
        except OSError as failure:
            if failure.errno not in (errno.ENODATA, errno.ENOTSUP):
                mode &= 0o700  # without its list, the mode would let in those whom the list kept out
        with suppress(OSError):  # FAT has no modes, and only root can give a file away
            os.fchmod(self.descriptor, mode)
            os.fchown(self.descriptor, old.st_uid, -1)

    def _name_without_replacing(self) -> None:
        try:
            os.link(self._temporary, self._path)
        except OSError:
            if os.path.lexists(self._path):
                raise _os_error(errno.EEXIST, self._path) from None
            os.rename(self._temporary, self._path)  # this file system has no links
        else:
            os.unlink(self._temporary)

    def discard(self) -> None:
        super().discard()
        with suppress(OSError):
            os.unlink(self._temporary)


def temporary_name() -> str:
    """As the command's, so that its walks pass over one that a killed process left."""
    return f".gcmcrypt-{secrets.token_hex(8)}.tmp"


def destination_at(path: str, *, exclusive: bool) -> Destination:
    try:
        is_regular = stat.S_ISREG(os.stat(path).st_mode)
    except FileNotFoundError:
        if not os.path.basename(path):
            raise
        return NewFile(path, exclusive=exclusive)
    # Whoever holds such a descriptor would not see a file that was renamed over it.
    names_descriptor = os.path.abspath(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/"))
    if not is_regular or names_descriptor:
        return OpenedFile(io.FileIO(path, "x" if exclusive else "a" if is_regular else "w"))
    if not exclusive and not os.access(path, os.W_OK, effective_ids=True):
        raise _os_error(errno.EACCES, path)
    return NewFile(path, exclusive=exclusive, permissions=0o600)


def _sync_directory(path: str) -> None:
    # The file is in place by now. Some file systems cannot do this, and some directories cannot be opened.
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _os_error(number: int | None, path: str) -> OSError:
    return OSError(number, os.strerror(number or errno.EIO), path)

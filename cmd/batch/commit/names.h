// Changing what a name leads to without losing a file, on file systems that lack some of the calls for it.
#pragma once

#include <sys/stat.h>

#include <string>

#include "base/error.h"

namespace gcmcrypt::cmd {

// A random, hidden name in the directory of `path`.
std::string temporary_name_beside(const std::string& path);
// Whether `name`, which has no slash, is one of those, or one under which NFS or FUSE keeps a removed file
// until it is closed.
bool is_temporary_name(std::string_view name);

// These return false with errno set.
bool exchange_names(const std::string& a, const std::string& b);
bool rename_over(const std::string& from, const std::string& to);
bool rename_unless_taken(const std::string& from, const std::string& to);
bool remove_name(const std::string& path);

// Whether a call failed because the file system or the kernel does not have it.
bool is_unsupported(int error);

// Whether `now`, the status of `path`, is of the file that had `before`. Where inode numbers do not last, the
// same size and mtime are proof enough.
bool is_same_file(const std::string& path, const struct stat& now, const struct stat& before);
// Whether `path` is the file that had `status`, with the same size and mtime. False if it cannot be examined.
bool names_version(const std::string& path, const struct stat& status);

// For a file that must not be lost, and cannot go back to `path`: gives it a visible name, or failing that
// leaves it at `temporary`. Returns where it is.
std::string keep_visibly(const std::string& temporary, const std::string& path);

// Removes `path` if it still names the version that had `status`; otherwise leaves it, and returns false.
// Signals must be deferred meanwhile. If it throws, the file is at `path` or where the message says.
bool remove_version(const std::string& path, const struct stat& status);

}  // namespace gcmcrypt::cmd

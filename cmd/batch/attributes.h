// Owner, mode and extended attributes: copying them so that nobody gains access, and saying when they are
// lost.
#pragma once

#include <optional>

#include "io/source.h"

namespace gcmcrypt::cmd {

// These two are for a new version of `from`, which is at `path`. The owner goes first, since it clears set-ID
// bits. Only root can give a file away, so a user who may write another's file becomes its owner. They throw
// if the user may not, or if the group or the access list would change in a way that matters.
void keep_owner(const std::string& path, const io::FileSource& from, const File& to);
void keep_mode_and_extended_attributes(const File& from, const File& to);

// For a file that replaces the one at `path`, and starts with no more than its mode. It gets the old group
// and access list, or else loses the rights that depended on them.
void limit_access(const std::string& path, const struct stat& old, const File& to);

enum class ExtendedAttributes { kAll, kAccessList };

// Makes all three those of `from`, as far as this user and the file system can, and warns once a run of what
// it cannot.
void preserve_attributes(const File& from, const File& to,
                         ExtendedAttributes which = ExtendedAttributes::kAll);

// Does nothing where the file system refuses.
void add_mode(const File& file, mode_t bits);

// These two are for --remove, after which nothing else would record the input's owner and execute bits.
// Plaintext stays private all the same: whoever owns an encrypted file need not be one of its readers.
bool has_other_owner_or_execute_bits(const struct stat& input, const File& output);
void keep_private_and_executable(const io::FileSource& input, const File& plaintext);

// The warning for replacing `old` with `output`, if that changes the owner or takes access away.
std::optional<std::string> describe_lost_access(const struct stat& old, const File& output);

}  // namespace gcmcrypt::cmd

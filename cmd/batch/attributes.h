// Owner, mode, extended attributes and mtime: copying them, and saying when they are lost.
#pragma once

#include <optional>

#include "base/descriptor.h"

namespace gcmcrypt::cmd {

// For a file that replaces `from`. Each throws if it cannot; the owner goes first, since it clears set-ID
// bits.
void keep_owner(const struct stat& from, const File& to);
void keep_mode_and_extended_attributes(const File& from, const File& to);

// For --preserve: copies all three as far as this user and the file system can, and warns once a run of what
// it cannot. Rights never pass to another owner or group than `from` gave them to. `extra_mode` is added.
void preserve_attributes(const File& from, const File& to, mode_t extra_mode = 0);

// Does nothing where users may not set times.
void copy_mtime(const struct stat& from, const File& to);

// Warns, once a run, if `output` lacks the owner or an execute bit of the `input` that will be removed.
void warn_if_removal_loses_attributes(const struct stat& input, const std::string& input_name,
                                      const File& output);

// The warning for replacing `old` with `output`, if that changes the owner or takes access away.
std::optional<std::string> describe_lost_access(const struct stat& old, const File& output);

}  // namespace gcmcrypt::cmd

// Names for descriptors that are already open: -, /dev/stdin, /dev/fd/N and /proc/self/fd/N.
#pragma once

#include <optional>

#include "base/descriptor.h"

namespace gcmcrypt::cmd {

// The descriptor that `path` names as an input, if any.
std::optional<int> input_descriptor_named_by(std::string_view path);

// File::open(), except that those names work for whatever the descriptor is, such as a socket or another
// user's pipe, which cannot be opened again.
File open_for_reading(const std::string& path, int flags = O_RDONLY);

}  // namespace gcmcrypt::cmd

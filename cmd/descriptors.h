// Names that stand for a descriptor which the program inherited.
#pragma once

#include <optional>

#include "base/descriptor.h"

namespace gcmcrypt::cmd {

// The number that /dev/stdin, /dev/stdout, /dev/stderr, /dev/fd/N or /proc/self/fd/N names. "-" is `dash`.
std::optional<int> descriptor_named(std::string_view path, int dash = 0);

// Opens `path`, or shares the descriptor that it names; "-" is standard input, or for O_WRONLY standard
// output. Opening such a name again would lose the position and the append mode, and fails for a socket or
// another user's pipe. Only a file that is to be read is opened again if it can be, so that a script may name
// it more than once.
File open_named(const std::string& path, int flags = O_RDONLY);

// The status of the file, pipe or device that an operand names. Empty if that cannot be examined.
std::optional<struct stat> status_of_operand(const std::string& operand);

}  // namespace gcmcrypt::cmd

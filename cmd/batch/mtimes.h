// Comparing an output's mtime with its input's, where the output's file system may have rounded it.
#pragma once

#include <sys/stat.h>

namespace gcmcrypt::cmd {

// Whether `output` has the mtime of `input`, or what a file system with a coarser clock made of that.
bool has_mtime_of(const struct stat& output, const struct stat& input);

// Whether they are within 2 seconds, so that a mirror may take them for one.
bool are_close(const timespec& a, const timespec& b);

}  // namespace gcmcrypt::cmd

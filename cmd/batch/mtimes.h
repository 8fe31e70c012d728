// Setting an output's mtime, and comparing it with its input's where the file system may not have kept it.
#pragma once

#include "base/descriptor.h"

namespace gcmcrypt::cmd {

// Does nothing where users may not set times.
void set_mtime(const File& file, const timespec& mtime);

// Whether `output` has the mtime of `input`, or what a file system with a coarser clock made of that.
bool has_mtime_of(const struct stat& output, const struct stat& input);

enum class OutputAge {
  kOlder,
  kSame,
  kNewer,
  kWrittenLater,  // on a file system that cannot set times, where every output is newer than its input
};
// If the output at `path` seems newer, this sets the input's mtime on a temporary file there, to see what the
// file system stores.
OutputAge age_of(const std::string& path, const struct stat& output, const struct stat& input);

// Whether they are within 2 seconds, so that a mirror may take them for one.
bool are_close(const timespec& a, const timespec& b);

}  // namespace gcmcrypt::cmd

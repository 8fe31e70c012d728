// The files that one load of the settings reads.
#pragma once

#include <map>

#include "keys/key_file.h"

namespace gcmcrypt::daemon {

// Changes whenever the file that a path leads to does, also by way of a link. Empty if there is none.
using FileVersion = std::vector<int64_t>;
using FileVersions = std::map<std::string, FileVersion>;
FileVersion version_of(const std::string& path);

// Reads each file once, so that all who name it see the same bytes.
class Files {
 public:
  // A running daemon takes no pipe or device: it may wait for ever, and has nothing the second time.
  enum class Kinds { kAny, kRegular };

  explicit Files(Kinds kinds) : kinds_(kinds) {}

  // Both throw Failure::kUsage, and stop reading as soon as the file is too large.
  ByteView config(const std::string& path);
  const keys::KeyFile& key_file(const std::string& path);

  // Of each file just before it was read, or could not be.
  const FileVersions& versions() const { return versions_; }

  // All that was read, for an upgraded daemon to load exactly what was checked.
  SecretBytes save() const;
  static Files restore(ByteView saved);

 private:
  File open(const std::string& path);

  Kinds kinds_;
  std::map<std::string, keys::KeyFile> read_;
  FileVersions versions_;
};

}  // namespace gcmcrypt::daemon

// The files that one load of the settings reads.
#pragma once

#include <map>

#include "keys/key_file.h"

namespace gcmcrypt::daemon {

// Changes whenever the file that a path leads to does, also by way of a link; for a pattern, whenever it
// matches other names. Empty if there is nothing.
using FileVersion = std::string;
using FileVersions = std::map<std::string, FileVersion>;
// The same paths, as they are now.
FileVersions look_again(FileVersions versions);

// Reads each file once, so that all who name it see the same bytes.
class Files {
 public:
  // A running daemon takes no pipe or device: it may wait for ever, and has nothing the second time.
  enum class Kinds { kAny, kRegular };

  explicit Files(Kinds kinds) : kinds_(kinds) {}

  // These throw Failure::kUsage, and stop reading as soon as the file is too large.
  ByteView config(const std::string& path);
  // An Includer. A name without wildcards must exist. All that its calls return may have 8 MiB together.
  std::map<std::string, ByteView> configs(const std::string& directory, const std::string& pattern);
  const keys::KeyFile& key_file(const std::string& path);

  // From now on the path reads as this, whatever is there.
  void assume(const std::string& path, ByteView content);

  // Of each file just before it was read, or could not be.
  const FileVersions& versions() const { return versions_; }

  // All that was read, for an upgraded daemon to load exactly what was checked.
  SecretBytes save() const;
  static Files restore(ByteView saved);

 private:
  File open(const std::string& path);
  ByteView read_config(const std::string& path);

  Kinds kinds_;
  std::map<std::string, keys::KeyFile> read_;
  FileVersions versions_;
  size_t included_ = 0;  // bytes of names and contents
};

}  // namespace gcmcrypt::daemon

// A directory in which `init`, `admit` and `revoke` take turns, and write each file whole or not at all.
#pragma once

#include "base/descriptor.h"

namespace gcmcrypt::daemon {

class LockedDirectory {
 public:
  // Waits for its turn. Nothing is held once the process has ended.
  explicit LockedDirectory(const std::string& path);

  // `path` is in it or below it. A file that is replaced keeps its owner, group, mode and ACL. A new one is
  // for everyone to read, or if it is secret, for its owner and the service. It is on the disk when this
  // returns.
  void write(const std::string& path, ByteView content, bool is_secret = false) const;

 private:
  File directory_;
};

}  // namespace gcmcrypt::daemon

// Notices when a path leads to other contents. It polls: inotify misses a swapped link further up the
// path, and any change that another machine makes.
#pragma once

#include "daemon/config/files.h"
#include "daemon/process/background.h"

namespace gcmcrypt::daemon {

class FileWatcher {
 public:
  // `on_change` is called once the files have come to rest, or have been changing for a second.
  FileWatcher(net::Loop& loop, Background& background, net::Task on_change);

  // With none, it stops.
  void watch(FileVersions versions);
  const FileVersions& versions() const { return known_; }

 private:
  void poll();
  void compare(FileVersions seen);

  Background& background_;
  net::Task on_change_;
  net::Timer timer_;
  FileVersions known_;
  FileVersions last_seen_;
  unsigned restless_polls_ = 0;
  uint64_t generation_ = 0;  // of known_
};

}  // namespace gcmcrypt::daemon

// Notices when a path leads to other contents. It polls: inotify misses a swapped link further up the
// path, and any change that another machine makes.
#pragma once

#include "daemon/config/files.h"
#include "daemon/process/background.h"

namespace gcmcrypt::daemon {

class FileWatcher {
 public:
  // `on_change` is called only once all the files are at rest. A list of peers that is caught half written
  // would revoke those in its other half.
  FileWatcher(net::Loop& loop, Background& background, net::Task on_change);

  // With none, it stops.
  void watch(FileVersions versions);
  // Does nothing if it has stopped. With `is_changed`, it reports a change whatever it finds.
  void watch_too(const FileVersions& versions, bool is_changed);
  // As they were at the last change.
  const FileVersions& at_rest() const { return at_rest_; }

 private:
  class Writers;
  struct Look {
    FileVersions versions;
    bool has_writer = false;
  };

  void poll();
  void compare(Look look);

  Background& background_;
  net::Task on_change_;
  net::Timer timer_;
  std::shared_ptr<Writers> writers_;
  FileVersions known_;
  FileVersions last_seen_;
  FileVersions at_rest_;
  unsigned still_polls_ = 0;
  unsigned waited_polls_ = 0;
  uint64_t generation_ = 0;  // of known_
};

}  // namespace gcmcrypt::daemon

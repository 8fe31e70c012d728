// Keeping other runs off a file while it is committed.
#pragma once

#include "base/descriptor.h"

namespace gcmcrypt::cmd {

// It belongs to the open file, and covers one byte far past any end, so it does not conflict with flock(1) or
// other programs' locks. It needs no write access: each side takes a shared lock and then looks for the
// other's.
class FileLock {
 public:
  enum class Use {
    kRead,    // others may read too
    kChange,  // replacing it, removing it, or relying on it for a removal
  };

  // Never waits. `file` must outlive it.
  FileLock(const File& file, Use use);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  // Whether another run has the file. A file system without locks never says so.
  bool is_contended() const { return is_contended_; }

 private:
  const File& file_;
  bool is_contended_ = false;
};

}  // namespace gcmcrypt::cmd

// How many threads and open files a run may have.
#pragma once

#include <climits>
#include <mutex>

#include "cmd/batch/job.h"
#include "io/source.h"

namespace gcmcrypt::cmd {

// The two groups of commits, one filling and one being synced, get a quarter of the descriptors each. The
// jobs in progress share the rest.
class ThreadBudget {
 public:
  // For many files, it raises the soft limit on descriptors as far as a full group needs.
  ThreadBudget(const BatchOptions& options, bool is_many);

  size_t descriptors_for_a_group() const { return descriptors_ / 4; }
  unsigned most_open_jobs() const;
  unsigned thread_count() const;
  // The limit applies even to -j. Call it before the run.
  void limit_threads(unsigned most) { most_threads_ = most; }

  // The threads for one file's data. One large file at a time gets them all.
  struct Share {
    unsigned count = 1;
    std::unique_lock<std::mutex> turn;
  };
  // Any thread may call it.
  Share share_for(const io::Source& input);

 private:
  unsigned requested_;  // 0 for one on each CPU
  unsigned most_threads_ = UINT_MAX;
  size_t descriptors_;
  std::mutex large_file_mutex_;
};

}  // namespace gcmcrypt::cmd

// Collecting finished outputs, so that they share their syncs.
#pragma once

#include <mutex>

#include "cmd/batch/commit/commit.h"

namespace gcmcrypt::cmd {

// Any thread may call its methods. The one that fills a group commits it, while the others fill the next.
class CommitGroup {
 public:
  static constexpr size_t kMostFiles = 256;
  static constexpr uint64_t kMostBytes = 64 * kMiB;

  // Called once the commit's files are closed, with its failure if it had one.
  using Done = std::function<void(const std::optional<Error>&)>;

  // A group ends before it holds more than `most_descriptors` open.
  explicit CommitGroup(size_t most_descriptors) : most_descriptors_(most_descriptors) {}

  // One that needs no sync is committed at once.
  void add(Commit commit, Done done);
  // This directory or file goes to disk before any later commit removes an input.
  void add_path(std::string path);

  // Returns once all that was added is committed and closed, with the failure to sync those paths, if
  // any.
  std::optional<Error> flush();
  // From now on, each commit is a group of its own.
  void stop_grouping();

 private:
  struct Members {
    std::vector<Commit> commits;
    std::vector<Done> callbacks;
    std::vector<std::string> paths;
    uint64_t bytes = 0;
    size_t descriptors = 0;
  };

  std::optional<Error> commit_members(std::unique_lock<std::mutex> filling);

  size_t most_descriptors_;
  std::atomic<bool> is_grouping_ = true;
  std::mutex filling_mutex_;
  Members members_;
  std::mutex committing_mutex_;
  std::vector<std::string> unsynced_paths_;  // under committing_mutex_
};

}  // namespace gcmcrypt::cmd

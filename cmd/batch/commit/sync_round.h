// Bringing many files and directories to disk with few calls.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "cmd/batch/commit/staged_file.h"

namespace gcmcrypt::cmd {

class SyncRound {
 public:
  // run() stores a failure in `failure`, unless that holds one already. The references must last until then.
  void add_file(const StagedFile& file, std::optional<Error>& failure);
  // A directory, or a file that is not open.
  void add_path(const std::string& path, std::optional<Error>& failure);

  // Files go before paths. What a file system cannot sync at all is no failure.
  void run();

 private:
  struct Target {
    const StagedFile* file;  // null for a path
    std::string path;        // for a file, its directory
    std::vector<std::optional<Error>*> dependants;
    bool is_synced = false;
  };

  void sync_whole_file_systems();
  static void sync_singly(std::vector<Target>& targets);

  std::vector<Target> files_;
  std::vector<Target> paths_;
  std::map<std::string, size_t> path_numbers_;
};

}  // namespace gcmcrypt::cmd

// The directories that a run writes into.
#pragma once

#include "cmd/batch/commit/commit_group.h"
#include "cmd/batch/job.h"

namespace gcmcrypt::cmd {

// One thread at a time may call those of its methods that are not const. In a dry run they only look.
class OutputDirectories {
 public:
  // Makes the plan's output directory. The references must outlive it.
  OutputDirectories(const JobPlan& plan, const OutputOptions& options, bool is_dry_run, CommitGroup& commits);

  // Makes the output of a Job::Kind::kDirectory.
  void enter(const Job& job);
  // For a file's job: warns if a directory that an earlier run left has the name that it will decrypt to.
  void look_for_stale_directory(const Job& job) const;

 private:
  // Makes its parents too. False if it was there.
  bool make(const std::string& path, mode_t mode);
  // With --preserve, gives `output` the attributes of `input`. Either way, this run can write there.
  void follow(const std::string& input, const std::string& output) const;
  void look_for_stale_file(const std::string& directory) const;

  const JobPlan& plan_;
  const OutputOptions& options_;
  bool is_dry_run_;
  CommitGroup& commits_;
  bool may_hold_stale_outputs_;
};

}  // namespace gcmcrypt::cmd

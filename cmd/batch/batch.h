// One run over any number of files: it hands out the jobs, and brings their parts together.
#pragma once

#include <deque>

#include "cmd/batch/destination.h"
#include "cmd/batch/directories.h"
#include "cmd/batch/job_list.h"
#include "cmd/batch/safety_rules.h"
#include "cmd/batch/summary.h"
#include "cmd/batch/thread_budget.h"

namespace gcmcrypt::cmd {

// A command's own part in writing one output. Batch::write() calls these in order; only `write` is needed.
struct Steps {
  // For --update, if the old output's mtime allows a skip: whether it holds all of the input's data.
  std::function<bool(const struct stat& old_output)> is_complete{};
  // Refusals and warnings, which a dry run gives too.
  std::function<void(const Destination&)> check{};
  std::function<void(Output&)> write{};
};

// Any thread may call its methods.
class Batch {
 public:
  // Makes the output directory. The references must outlive it.
  Batch(JobPlan plan, const BatchOptions& options, OutputOptions output, const KeySources& key_sources);

  // Calls `process` for each file, on all threads, and returns the highest exit code. A file that throws is
  // reported, and stops no other.
  Exit run(const Verb& verb, const std::function<JobResult(const Job&)>& process);

  // The same in parts, for those who work on several files at once: each thread runs `work`, which takes
  // jobs from next() and records one result or error for each.
  Exit run_workers(const Verb& verb, const std::function<void()>& work);
  std::optional<Job> next();
  void record(const Job& job, JobResult result);
  void record(const Job& job, const Error& error);
  // Whether a job has found the disk full. From then on, each thread should work on one file at a time.
  bool is_short_of_space() const { return is_short_of_space_; }
  // How many files were done, once the run is over.
  uint64_t done() const { return summary_.done(); }

  bool is_dry_run() const { return options_.dry_run; }

  // With `replaces_it`, only a regular file that holds none of this run's keys will do.
  File open_input(const Job& job, bool replaces_it = false);
  io::Meter* meter() { return &meter_; }

  // Does a job: examines its output, and unless that is up to date or this is a dry run, writes and commits
  // it.
  JobResult write(const Job& job, const Payload& payload, const Steps& steps);
  // The same for an output that replaces the job's input.
  JobResult rewrite(const Job& job, const Payload& payload, const std::function<void(Output&)>& write);
  // write() in two parts, for those who work on several files at once. A dry run opens nothing, and gets
  // null.
  std::unique_ptr<Output> open(const Job& job, const Payload& payload);
  JobResult commit(const Job& job, Output& output);

  ThreadBudget::Share threads_for(const io::Source& input) { return budget_.share_for(input); }
  ThreadBudget& budget() { return budget_; }
  // How many threads run_workers() starts.
  unsigned worker_count() const;

 private:
  std::optional<Job> next_in_walk();
  void make_room_for(const Payload& payload);
  Destination examine(const Job& job, const Payload& payload);
  bool is_up_to_date(const Destination& destination, const Payload& payload, const Steps& steps) const;
  JobResult skip(const Job& job, const io::FileSource& input);

  JobPlan plan_;
  const BatchOptions& options_;
  OutputOptions output_;
  Verb verb_;
  ThreadBudget budget_;
  SafetyRules rules_;
  Summary summary_;
  CommitGroup commits_;
  OutputDirectories directories_;
  io::Meter meter_ = 0;

  std::mutex walk_mutex_;
  JobList jobs_;
  std::mutex retries_mutex_;
  std::deque<Job> retries_;  // jobs that found the disk full
  std::atomic<bool> is_short_of_space_ = false;
  bool is_retrying_ = false;
};

// Whether the job's input or output is a pipe or the like, which can block until another program acts.
bool may_wait_for_others(const Job& job);

}  // namespace gcmcrypt::cmd

// One run over any number of files: threads, progress, the summary and the exit code.
#pragma once

#include <climits>
#include <mutex>
#include <stop_token>

#include "cmd/batch/output.h"
#include "cmd/keys/key_sources.h"

namespace gcmcrypt::cmd {

struct BatchOptions {
  // Adds --recursive, -j, --progress and -q.
  explicit BatchOptions(CommandLine& command);

  // Checks that the options suit each other and the operands, and applies -q. No operand means "-".
  JobPlan plan(Words operands, Naming naming, const OutputOptions& output = {}) const;

  CommandLine& command;
  bool recursive = false;
  std::optional<std::string> threads;
  bool progress = false;
  bool quiet = false;
};

enum class Outcome { kDone, kUpToDate };

// Any thread may call its methods.
class Batch {
 public:
  // Makes the output directory. The references must outlive it.
  Batch(JobPlan plan, const BatchOptions& options, OutputOptions output, const KeySources& key_sources);

  // Calls `process` for each file, on all threads, and returns the highest exit code. A file that throws is
  // reported, and stops no other. `verb` is for the summary, as in "3 files encrypted".
  Exit run(const std::string& verb, const std::function<Outcome(const Job&)>& process);

  // The same in parts, for those who work on several files at once: each thread runs `work`, which takes
  // jobs from next() and records one outcome or error for each.
  Exit run_workers(const std::string& verb, const std::function<void()>& work);
  std::optional<Job> next();
  void record(Outcome outcome);
  void record(const Error& error);
  // After the run.
  uint64_t done() const { return done_; }

  // With `replaces_it`, only a regular file that holds none of this run's keys will do.
  File open_input(const Job& job, bool replaces_it = false) const;
  io::Meter* meter() { return &meter_; }
  // For an input whose output is up to date: counts it as progress.
  Outcome skip(const io::Source& input);
  // `input` is null if there is no input file.
  Output examine_output(const Job& job, Content content, const io::FileSource* input) const;

  // The threads for one file's data. One large file at a time gets them all.
  struct Threads {
    unsigned count = 1;
    std::unique_lock<std::mutex> turn;
  };
  Threads threads_for(const io::Source& input);

  unsigned thread_count() const;
  // Binds -j too. Call it before the run.
  void limit_threads(unsigned most) { most_threads_ = most; }

 private:
  const JobPlan& with_output_directory() const;
  void enter_directory(const Job& job);
  std::optional<uint64_t> measure_inputs(const std::stop_token& stop) const;
  void summarise(const std::string& verb) const;

  JobPlan plan_;
  const BatchOptions& options_;
  OutputOptions output_;
  const KeySources& key_sources_;
  bool is_many_;
  unsigned requested_threads_;  // 0 for one on each CPU
  unsigned most_threads_ = UINT_MAX;
  std::set<FileId> named_inputs_;
  JobList jobs_;
  std::mutex jobs_mutex_;
  std::mutex large_file_mutex_;

  io::Meter meter_ = 0;
  std::mutex tally_mutex_;
  uint64_t done_ = 0;
  uint64_t up_to_date_ = 0;
  uint64_t failed_ = 0;
  Exit exit_ = Exit::kOk;
};

}  // namespace gcmcrypt::cmd

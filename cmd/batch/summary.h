// What became of each file: the list of -v and --dry-run, the summary, and the exit code.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "app/exit.h"
#include "cmd/batch/job.h"

namespace gcmcrypt::cmd {

// A file is refused for a cause that may hold for every file of a tree. A batch prints each cause once.
class Refusal : public Error {
 public:
  Refusal(const std::string& file, const std::string& cause, const std::string& hint)
      : Error(Failure::kUsage, file + ": " + cause, hint), cause_offset_(file.size()) {}

  std::string_view cause() const { return std::string_view(what()).substr(cause_offset_); }

 private:
  size_t cause_offset_;
};

// As in "encrypt" and "encrypted".
struct Verb {
  std::string action;
  std::string done;
};

// Any thread may call its methods. Listing a file for --dry-run throws if standard output fails.
class Summary {
 public:
  // The references must outlive it.
  Summary(const BatchOptions& options, const JobPlan& plan, bool removes)
      : options_(options), plan_(plan), removes_(removes) {}

  void count_done(const Verb& verb, const std::string& path);
  void count_up_to_date(const std::string& path);
  void count_omission(Omission omission, const std::string& path);
  // These report it too, unless it repeats the last error, or the cause of an earlier refusal.
  void count_failure(const Error& error);
  void count_refusal(const Refusal& refusal);

  // The rest are for after the run.
  void print_totals(const Verb& verb) const;
  uint64_t done() const { return done_; }
  Exit exit() const { return exit_; }

 private:
  void list(const std::string& action, const std::string& path) const;
  void count_error(const Error& error, bool is_news);
  std::string describe(Omission omission, uint64_t count) const;

  const BatchOptions& options_;
  const JobPlan& plan_;
  bool removes_;
  std::mutex mutex_;
  uint64_t done_ = 0;
  uint64_t up_to_date_ = 0;
  uint64_t failed_ = 0;
  std::map<Omission, uint64_t> omitted_;
  std::string last_error_;
  std::set<std::string> refusal_causes_;
  uint64_t unreported_ = 0;
  Exit exit_ = Exit::kOk;
};

}  // namespace gcmcrypt::cmd

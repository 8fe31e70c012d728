// Turning operands into pairs of input and output, walking trees one directory at a time.
#pragma once

#include <deque>
#include <functional>
#include <set>

#include "base/descriptor.h"
#include "cmd/batch/exclusions.h"
#include "cmd/batch/job.h"

namespace gcmcrypt::cmd {

class JobList {
 public:
  using OnOmission = std::function<void(Omission, const std::string& path)>;

  // Only a dry run may lack its output directory.
  JobList(JobPlan plan, OnOmission on_omission);

  // Empty at the end. An exception concerns one file or directory: the next call goes on.
  std::optional<Job> next();

  // Leaves out all that is under the directory that next() has just returned.
  void skip_directory() { levels_.pop_back(); }

  const Exclusions& exclusions() const { return exclusions_; }

 private:
  struct Directory {
    std::string path;     // empty, or ends with a slash
    size_t operand_size;  // how much of that the user typed
  };

  struct Entry {
    std::string path() const { return directory->path + name; }

    const Directory* directory;
    std::string name;
    Job::Kind kind;
  };

  // The entries of all the directories that share one output directory. They are sorted together, so two
  // inputs with the same output end up side by side, and no table of all outputs is needed.
  struct Level {
    std::optional<std::string> output;  // ends with a slash; empty for beside the input
    bool output_is_walked = false;
    std::deque<Directory> directories;  // what the entries point to
    std::deque<const Directory*> unlisted;
    bool sorted = false;
    std::deque<Entry> entries;
    size_t taken = 0;
  };

  void add_operand(Level& level, const std::string& operand);
  void list(Level& level, const Directory& directory);
  std::optional<Omission> omission_of(const Directory& directory, const std::string& name, mode_t type);
  std::optional<Omission> omission_of_operand(const std::string& operand);
  std::optional<Job> descend(Level& level);
  Job file_job(const Level& level, size_t index) const;
  std::string output_of(const Level& level, const Entry& entry) const;
  bool takes(std::string_view name) const;
  bool is_under_a_root(const std::string& directory) const;

  JobPlan plan_;
  Exclusions exclusions_;
  OnOmission on_omission_;
  std::set<std::string> real_roots_;  // each ends with a slash
  std::string real_output_;           // likewise
  std::optional<FileId> output_id_;
  std::deque<Level> levels_;
};

// Whether --exclude leaves out all that the plan names.
bool excludes_every_operand(const JobPlan& plan);

// The directories among the operands in which a walk would find no file. Each walk stops at the first.
std::vector<std::string> empty_trees(const JobPlan& plan);

// An --exclude that spells out a name which the plan does not come upon. It walks until each has matched.
std::optional<std::string> misspelt_exclusion(const JobPlan& plan);

}  // namespace gcmcrypt::cmd

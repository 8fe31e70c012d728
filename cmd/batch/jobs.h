// Turning operands into pairs of input and output, walking trees one directory at a time.
#pragma once

#include <deque>

#include "app/command_line.h"
#include "base/descriptor.h"

namespace gcmcrypt::cmd {

struct Naming {
  enum class Rule {
    kAddSuffix,
    kStripSuffix,  // a tree gives only the files that have it
    kNoOutput,     // likewise
  };

  Rule rule;
  std::string suffix = ".gcm";
};

struct Job {
  enum class Kind {
    kNamed,      // an operand; "-" is standard input
    kFound,      // a regular file in a tree
    kDirectory,  // `output` is a directory that later jobs will write into
  };

  // `status` is that of `output`.
  void refuse_if_twin_is(const struct stat& status) const;

  Kind kind = Kind::kNamed;
  std::string input;
  std::string output;  // "-" is standard output
  // Another job's output, whose name differs only in case: on some file systems they are one file.
  std::string twin;
};

struct JobPlan {
  Words operands;
  Naming naming;
  bool recursive = false;
  std::optional<std::string> output;            // for the only operand
  std::optional<std::string> output_directory;  // must exist
};

class JobList {
 public:
  explicit JobList(JobPlan plan);

  // Gives nothing at the end. An exception concerns one file or directory: the next call goes on.
  std::optional<Job> next();

  // Leaves out all that is under the directory that next() has just given.
  void skip_directory() { levels_.pop_back(); }

  // Whether a walk takes the file at `path` as an input. Any thread may ask.
  bool is_in_walk(const std::string& path) const;
  uint64_t links_and_special_files() const { return links_and_special_files_; }

 private:
  struct Entry {
    std::string path() const { return *directory + name; }

    const std::string* directory;  // empty, or ends with a slash
    std::string name;
    Job::Kind kind;
  };

  // The entries of all the directories that share one output directory. Sorted together, two inputs with
  // one output are neighbours, so no name needs remembering once its directory is done.
  struct Level {
    std::optional<std::string> output;    // ends with a slash; nothing for beside the input
    std::deque<std::string> directories;  // what the entries point to
    std::deque<const std::string*> unlisted;
    bool sorted = false;
    std::deque<Entry> entries;
    size_t taken = 0;
  };

  void add_operand(Level& level, const std::string& operand);
  void list(Level& level, const std::string& directory);
  std::optional<Job> descend(Level& level);
  Job file_job(const Level& level, size_t index) const;
  std::string output_of(const Level& level, const Entry& entry) const;
  bool takes(std::string_view name) const;

  JobPlan plan_;
  Words real_roots_;
  std::string real_output_;
  std::optional<FileId> output_id_;
  std::deque<Level> levels_;
  uint64_t links_and_special_files_ = 0;
};

}  // namespace gcmcrypt::cmd

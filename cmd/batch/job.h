// What a run is asked to do, which flags.h fills in, and one file's share of that.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gcmcrypt::cmd {

struct BatchOptions {
  bool recursive = false;
  std::vector<std::string> excluded;   // globs
  std::optional<std::string> threads;  // as typed
  bool dry_run = false;
  bool verbose = false;
  bool progress = false;
  bool quiet = false;
};

struct OutputOptions {
  std::optional<std::string> path{};
  std::optional<std::string> directory{};
  bool defaults_to_stdout = false;  // even for a named input
  bool force = false;
  bool update = false;
  bool sync = false;
  bool remove = false;
  bool preserve = false;
  bool sparse = false;
  const char* exists_hint = "use -f to replace it, or -o to choose another name";
};

struct Naming {
  enum class Rule {
    kAddSuffix,
    kStripSuffix,  // a walk takes only the files that have it
    kNoOutput,     // likewise
  };

  Rule rule;
  std::string suffix = ".gcm";
};

struct JobPlan {
  bool is_many() const { return recursive || operands.size() > 1; }

  std::vector<std::string> operands;
  Naming naming;
  bool recursive = false;
  std::vector<std::string> excluded;
  std::optional<std::string> output;  // for the only operand
  std::optional<std::string> output_directory;
};

struct Job {
  enum class Kind {
    kNamed,      // an operand; "-" is standard input
    kFound,      // a regular file in a tree
    kDirectory,  // later jobs will write into `output`, or if that is empty beside their inputs
  };

  Kind kind = Kind::kNamed;
  std::string input{};
  std::string output{};  // "-" is standard output
  // Another job's output, whose name differs only in case: on some file systems they are one file.
  std::string twin{};
  // Whether a walk of this run would take `output` as an input.
  bool output_is_walked = false;
  // Whether to try it again if the disk is full, since other jobs may yet free space.
  bool may_retry = false;
};

enum class JobResult {
  kDone,
  kUpToDate,
  kSubmitted,  // its output was handed over to be committed, and is counted then
};

// Why a walk passes over a name.
enum class Omission { kLinkOrSpecial, kSuffix, kTemporary, kExcluded, kOutputDirectory };

}  // namespace gcmcrypt::cmd

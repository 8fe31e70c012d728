// What the user asked of a run over files. flags.h fills these in.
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

}  // namespace gcmcrypt::cmd

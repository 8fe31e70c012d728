// The files that this run takes keys and passphrases from. No output may replace one, nor --remove delete it.
#pragma once

#include <set>

#include "keys/key_file.h"

namespace gcmcrypt::cmd {

class KeySources {
 public:
  // "-" is standard input. An error is Failure::kUsage.
  keys::KeyFile read(const std::string& path);
  void add(const struct stat& status) { all_.emplace(status); }

  bool contains(const struct stat& status) const { return all_.contains(FileId(status)); }
  // Whether it was a stream, which reading the keys has used up.
  bool has_drained(const struct stat& status) const { return drained_.contains(FileId(status)); }

 private:
  std::set<FileId> all_;
  std::set<FileId> drained_;
};

// The text of an environment variable, as if it were a file. `option` is for the error.
keys::KeyFile read_key_variable(const std::string& name, const std::string& option);

// Warns if `file` holds a secret that any user can read.
void warn_if_exposed(const keys::KeyFile& file);

}  // namespace gcmcrypt::cmd

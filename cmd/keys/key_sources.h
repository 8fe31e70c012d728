// The files that this run takes keys and passphrases from. No output may replace one, nor --remove delete it.
#pragma once

#include <set>

#include "keys/key_file.h"

namespace gcmcrypt::cmd {

class KeySources {
 public:
  // "-" is standard input.
  keys::KeyFile read(const std::string& path);
  void add(const struct stat& status) { all_.emplace(status); }

  bool contains(const struct stat& status) const { return all_.contains(FileId(status)); }
  // Whether it was a stream, which reading the keys has used up.
  bool has_drained(const struct stat& status) const { return drained_.contains(FileId(status)); }

 private:
  std::set<FileId> all_;
  std::set<FileId> drained_;
};

// Warns if `file` holds a secret that any user can read.
void warn_if_exposed(const keys::KeyFile& file);

}  // namespace gcmcrypt::cmd

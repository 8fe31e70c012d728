#include "cmd/batch/exclusions.h"

#include <fnmatch.h>

#include <algorithm>

namespace gcmcrypt::cmd {

Exclusions::Exclusions(const std::vector<std::string>& globs) {
  for (std::string_view glob : globs) {
    const bool is_for_directories = glob.ends_with('/');
    if (is_for_directories) glob.remove_suffix(1);
    const bool is_for_path = glob.find('/') != std::string_view::npos;
    if (glob.starts_with("./")) glob.remove_prefix(1);
    if (glob.starts_with('/')) glob.remove_prefix(1);
    patterns_.push_back({std::string(glob), is_for_path, is_for_directories});
  }
}

bool Exclusions::match(std::string_view directory, const std::string& name, bool is_directory) const {
  return std::ranges::any_of(patterns_, [&](const Pattern& pattern) {
    if (pattern.is_for_directories && !is_directory) return false;
    const std::string subject = pattern.is_for_path ? std::string(directory) + name : name;
    return fnmatch(pattern.glob.c_str(), subject.c_str(), FNM_PATHNAME) == 0;
  });
}

}  // namespace gcmcrypt::cmd

#include "cmd/batch/exclusions.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

namespace gcmcrypt::cmd {
namespace {

namespace fs = std::filesystem;
using Parts = std::vector<std::string>;

Parts split(const fs::path& path) {
  Parts names;
  for (const fs::path& name : path.relative_path()) {
    if (!name.empty() && name != ".") names.push_back(name);
  }
  return names;
}

Parts operator+(Parts front, const Parts& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

// Resolves links, as far as the path exists.
Parts real_names_of(const fs::path& path) {
  std::error_code ignored;
  return split(fs::weakly_canonical(fs::absolute(path, ignored), ignored));
}

// Leaves `**` only as a name of its own, and never last: all under an excluded directory goes with it.
Parts with_plain_stars(const Parts& names) {
  Parts plain;
  for (const std::string& name : names) {
    if (name.starts_with("**") && (plain.empty() || plain.back() != "**")) plain.emplace_back("**");
    if (name.find_first_not_of('*') != std::string::npos || name == "*") plain.push_back(name);
  }
  if (!plain.empty() && plain.back() == "**") plain.back() = "*";
  return plain;
}

// A name with brackets also matches when it is typed without escapes.
bool name_matches(const std::string& glob, const std::string& name) {
  return glob == name || fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

// After a mismatch, only the latest `**` takes one more name. Trying the earlier ones too finds nothing more,
// and takes exponential time.
bool path_matches(const Parts& globs, const Parts& names) {
  size_t glob = 0;
  std::optional<std::pair<size_t, size_t>> after_stars;
  for (size_t name = 0; name < names.size();) {
    if (glob < globs.size() && globs[glob] == "**") {
      after_stars = {++glob, name};
    } else if (glob < globs.size() && name_matches(globs[glob], names[name])) {
      ++glob;
      ++name;
    } else if (after_stars) {
      glob = after_stars->first;
      name = ++after_stars->second;
    } else {
      return false;
    }
  }
  return glob == globs.size();
}

}  // namespace

Exclusions::Pattern::Pattern(const std::string& glob)
    : text(glob),
      names(with_plain_stars(split(glob))),
      is_for_path(glob.find('/') < glob.find_last_not_of('/') || names.empty() || glob == ".."),
      is_for_directories(glob.ends_with('/')) {
  if (!is_for_path) return;
  fs::path directory = glob.starts_with('/') ? "/" : ".";
  for (size_t index = 0; index + 1 < names.size(); ++index) directory /= names[index];
  real_names = real_names_of(directory);
  if (!names.empty()) real_names.push_back(names.back());
}

Exclusions::Exclusions(const std::vector<std::string>& globs) : patterns_(globs.begin(), globs.end()) {}

template <class Test>
bool Exclusions::mark_matches(bool is_directory, Test test) {
  bool has_match = false;
  for (Pattern& pattern : patterns_) {
    if ((has_match && pattern.has_matched) || (pattern.is_for_directories && !is_directory)) continue;
    if (test(pattern)) has_match = pattern.has_matched = true;
  }
  return has_match;
}

// A pattern may start below the operand as in git, at the operand's last name as in rsync, with the whole
// operand as in tar, or at the current directory.
bool Exclusions::match_path(const Pattern& pattern, std::string_view operand, const Parts& below,
                            bool is_directory) {
  const Parts& globs = pattern.names;
  const Parts typed = split(operand);
  const bool is_absolute = pattern.text.starts_with('/');
  const bool starts_with_wildcard = !globs.empty() && globs[0].find_first_of("*?") != std::string::npos;
  if (below.empty() && !is_directory && path_matches(globs, typed)) return true;
  if (starts_with_wildcard && is_absolute) return path_matches(globs, below);
  if (globs.size() > 1 && !typed.empty() && typed.back() != ".." &&
      path_matches(globs, Parts{typed.back()} + below))
    return true;
  if (starts_with_wildcard && globs[0] == "**") return path_matches(globs, below);
  if ((!is_absolute || operand.starts_with('/')) && path_matches(globs, typed + below)) return true;

  if (operand != last_operand_) last_real_operand_ = real_names_of(last_operand_ = operand);
  const Parts& real = last_real_operand_;
  if (path_matches(pattern.real_names, real + below)) return true;
  const bool is_under_operand = std::ranges::mismatch(real, pattern.real_names).in1 == real.end();
  return !(is_absolute && is_under_operand) && !below.empty() && path_matches(globs, below);
}

bool Exclusions::match(std::string_view operand, std::string_view directory, const std::string& name,
                       bool is_directory) {
  return mark_matches(is_directory, [&](const Pattern& pattern) {
    if (pattern.names.empty() || !name_matches(pattern.names.back(), name)) return false;
    return !pattern.is_for_path || match_path(pattern, operand, split(directory) + Parts{name}, is_directory);
  });
}

bool Exclusions::match_operand(const std::string& operand, bool is_directory) {
  if (patterns_.empty()) return false;
  const auto matches = [&](const fs::path& path, bool as_directory) {
    const Parts names = split(path);
    return mark_matches(as_directory, [&](const Pattern& pattern) {
      if (pattern.is_for_path) return match_path(pattern, path.native(), {}, as_directory);
      return !names.empty() && names.back() != ".." && name_matches(pattern.names.back(), names.back());
    });
  };
  bool is_excluded = matches(operand, is_directory);
  if (is_directory || operand.starts_with('/')) return is_excluded;
  // A file that `find` or the shell has listed is also excluded if a directory in its path is.
  for (fs::path parent = fs::path(operand).parent_path(); !parent.empty(); parent = parent.parent_path())
    is_excluded |= matches(parent, true);
  return is_excluded;
}

std::vector<std::string> Exclusions::unmatched() const {
  std::vector<std::string> texts;
  for (const Pattern& pattern : patterns_) {
    if (!pattern.has_matched) texts.push_back(pattern.text);
  }
  return texts;
}

std::optional<std::string> Exclusions::unmatched_name() const {
  for (const Pattern& pattern : patterns_) {
    const auto last = std::find_if(pattern.names.rbegin(), pattern.names.rend(),
                                   [](const std::string& name) { return name != "*"; });
    const bool has_wildcard = last != pattern.names.rend() && last->find_first_of("*?[") != std::string::npos;
    if (!pattern.has_matched && !has_wildcard) return pattern.text;
  }
  return std::nullopt;
}

}  // namespace gcmcrypt::cmd

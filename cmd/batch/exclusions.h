// --exclude. gcmcrypt(1) lists the forms that a pattern can take.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gcmcrypt::cmd {

class Exclusions {
 public:
  explicit Exclusions(const std::vector<std::string>& globs);

  // For what a walk finds. `directory` is the path below the operand: empty, or ending with a slash.
  bool match(std::string_view operand, std::string_view directory, const std::string& name,
             bool is_directory);
  bool match_operand(const std::string& operand, bool is_directory);

  // The patterns that have matched nothing so far.
  std::vector<std::string> unmatched() const;
  // The first of those that spells out a name, as `cache` and `**/cache/*` do, and `*.part` does not.
  std::optional<std::string> unmatched_name() const;

 private:
  using Parts = std::vector<std::string>;  // a path, split at its slashes

  struct Pattern {
    explicit Pattern(const std::string& glob);

    std::string text;
    Parts names;
    Parts real_names;  // as an absolute path, with its leading directories free of links
    bool is_for_path;
    bool is_for_directories;
    bool has_matched = false;
  };

  bool match_path(const Pattern& pattern, std::string_view operand, const Parts& below, bool is_directory);
  template <class Test>
  bool mark_matches(bool is_directory, Test test);

  std::vector<Pattern> patterns_;
  std::string last_operand_;
  Parts last_real_operand_;
};

}  // namespace gcmcrypt::cmd

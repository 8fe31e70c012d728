// --exclude.
#pragma once

#include <string>
#include <vector>

namespace gcmcrypt::cmd {

class Exclusions {
 public:
  // A glob is for a name, unless it has a slash before its end: then it is for the path below the operand. A
  // slash at its end confines it to directories.
  explicit Exclusions(const std::vector<std::string>& globs);

  // `directory` is the path below the operand: empty, or ending with a slash.
  bool match(std::string_view directory, const std::string& name, bool is_directory) const;

 private:
  struct Pattern {
    std::string glob;
    bool is_for_path;
    bool is_for_directories;
  };

  std::vector<Pattern> patterns_;
};

}  // namespace gcmcrypt::cmd

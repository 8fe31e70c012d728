#include "cmd/named_descriptor.h"

#include <unistd.h>

#include "base/error.h"
#include "base/text.h"

namespace gcmcrypt::cmd {

std::optional<int> input_descriptor_named_by(std::string_view path) {
  if (path == "-" || path == "/dev/stdin") return STDIN_FILENO;
  for (const std::string_view prefix : {"/dev/fd/", "/proc/self/fd/"}) {
    if (path.starts_with(prefix)) return parse_integer<int>(path.substr(prefix.size()));
  }
  return std::nullopt;
}

File open_for_reading(const std::string& path, int flags) {
  if (path == "-") return File::duplicate(STDIN_FILENO, "standard input");
  const auto number = input_descriptor_named_by(path);
  struct stat status {};
  if (!number || fstat(*number, &status) != 0) return File::open(path, flags);
  // Opened again, a file is read from its start, however often a script names it.
  const bool has_start = S_ISREG(status.st_mode) || S_ISBLK(status.st_mode);
  if (has_start && faccessat(AT_FDCWD, path.c_str(), R_OK, AT_EACCESS) == 0) return File::open(path, flags);
  return File::duplicate(*number, path);
}

}  // namespace gcmcrypt::cmd

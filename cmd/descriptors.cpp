#include "cmd/descriptors.h"

#include <unistd.h>

#include "base/error.h"
#include "base/text.h"

namespace gcmcrypt::cmd {

std::optional<int> descriptor_named(std::string_view path, int dash) {
  if (path == "-") return dash;
  if (path == "/dev/stdin") return STDIN_FILENO;
  if (path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  for (const std::string_view prefix : {"/dev/fd/", "/proc/self/fd/"}) {
    if (path.starts_with(prefix)) return parse_integer<int>(path.substr(prefix.size()));
  }
  return std::nullopt;
}

std::optional<struct stat> status_of_operand(const std::string& operand) {
  struct stat status {};
  const auto number = descriptor_named(operand);
  const int result = number ? fstat(*number, &status) : stat(operand.c_str(), &status);
  return result == 0 ? std::optional(status) : std::nullopt;
}

File open_named(const std::string& path, int flags) {
  const bool writes = (flags & O_ACCMODE) == O_WRONLY;
  const auto number = descriptor_named(path, writes ? STDOUT_FILENO : STDIN_FILENO);
  if (!number) return File::open(path, flags);
  if (path == "-") return File::duplicate(*number, writes ? "standard output" : "standard input");
  // What is marked close-on-exec was not inherited: it is one of this program's own files.
  if (fcntl(*number, F_GETFD) == FD_CLOEXEC) throw system_error(printable(path) + ": cannot open", EBADF);
  struct stat status {};
  const bool has_start = fstat(*number, &status) == 0 && (S_ISREG(status.st_mode) || S_ISBLK(status.st_mode));
  if (!writes && has_start && faccessat(AT_FDCWD, path.c_str(), R_OK, AT_EACCESS) == 0) {
    return File::open(path, flags);
  }
  return File::duplicate(*number, path);
}

}  // namespace gcmcrypt::cmd

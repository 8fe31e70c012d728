#include "base/path.h"

#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "base/descriptor.h"
#include "base/error.h"

namespace gcmcrypt {

std::string directory_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, std::max<size_t>(slash, 1));
}

std::string name_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::string join_path(const std::string& directory, const std::string& name) {
  return directory + (directory.ends_with('/') ? "" : "/") + name;
}

std::string real_path(const std::string& path) {
  char resolved[PATH_MAX];
  if (realpath(path.c_str(), resolved) == nullptr) throw file_error(path, "cannot resolve");
  return resolved;
}

std::optional<struct stat> try_status_of(const std::string& path, Links links) {
  struct stat status {};
  const int flags = links == Links::kKeep ? AT_SYMLINK_NOFOLLOW : 0;
  if (uninterrupted([&] { return fstatat(AT_FDCWD, path.c_str(), &status, flags); }) == 0) return status;
  return std::nullopt;
}

std::optional<struct stat> status_of(const std::string& path, Links links) {
  const auto status = try_status_of(path, links);
  if (!status && errno != ENOENT) throw file_error(path, "cannot examine");
  return status;
}

mode_t type_of(const std::string& path, Links links) {
  const auto status = try_status_of(path, links);
  return status ? status->st_mode & S_IFMT : 0;
}

}  // namespace gcmcrypt

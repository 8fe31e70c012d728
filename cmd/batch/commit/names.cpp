#include "cmd/batch/commit/names.h"

#include <unistd.h>

#include <climits>
#include <cstdio>

#include "base/descriptor.h"
#include "base/path.h"
#include "base/random.h"
#include "base/text.h"
#include "cmd/batch/commit/file_system.h"

namespace gcmcrypt::cmd {
namespace {

constexpr std::string_view kTemporaryPrefix = ".gcmcrypt-";
constexpr std::string_view kTemporarySuffix = ".tmp";
constexpr size_t kUniqueDigits = 16;

std::string unique_digits() {
  std::array<uint8_t, kUniqueDigits / 2> unique{};
  fill_random(unique);
  return to_hex(unique);
}

bool rename_with(unsigned flags, const std::string& from, const std::string& to) {
  return uninterrupted([&] { return renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), flags); }) == 0;
}

bool has_same_size_and_mtime(const struct stat& a, const struct stat& b) {
  return a.st_size == b.st_size && mtime_of(a) == mtime_of(b);
}

void put_back(const std::string& temporary, const std::string& path) {
  if (rename_unless_taken(temporary, path)) return;
  throw Error(Failure::kSystem,
              printable(path) + ": it could not be removed or put back, and is kept as " +
                  printable(keep_visibly(temporary, path)),
              "see which version you want");
}

}  // namespace

std::string temporary_name_beside(const std::string& path) {
  return join_path(directory_of(path),
                   std::string(kTemporaryPrefix).append(unique_digits()).append(kTemporarySuffix));
}

bool is_temporary_name(std::string_view name) {
  const auto is_made_of = [&](std::string_view prefix, size_t digits, std::string_view suffix = {}) {
    return name.size() == prefix.size() + digits + suffix.size() && name.starts_with(prefix) &&
           name.ends_with(suffix) && from_hex(name.substr(prefix.size(), digits));
  };
  return is_made_of(kTemporaryPrefix, kUniqueDigits, kTemporarySuffix) || is_made_of(".nfs", 24) ||
         is_made_of(".fuse_hidden", 16);
}

bool exchange_names(const std::string& a, const std::string& b) { return rename_with(RENAME_EXCHANGE, a, b); }

bool rename_over(const std::string& from, const std::string& to) { return rename_with(0, from, to); }

bool rename_unless_taken(const std::string& from, const std::string& to) {
  if (rename_with(RENAME_NOREPLACE, from, to)) return true;
  if (!is_unsupported(errno)) return false;
  if (link(from.c_str(), to.c_str()) == 0) {
    remove_name(from);
    return true;
  }
  // File systems refuse links in many ways: rclone says EIO. Then looking first is the best that can be done.
  if (errno == EEXIST || try_status_of(to, Links::kKeep)) {
    errno = EEXIST;
    return false;
  }
  return errno == ENOENT && rename_over(from, to);
}

bool remove_name(const std::string& path) {
  return uninterrupted([&] { return unlink(path.c_str()); }) == 0;
}

// Some seccomp filters answer EPERM. If permission is really lacking, the fallback call fails as well.
bool is_unsupported(int error) {
  return error == EINVAL || error == ENOSYS || error == EOPNOTSUPP || error == EPERM;
}

bool is_same_file(const std::string& path, const struct stat& now, const struct stat& before) {
  return FileId(now) == FileId(before) ||
         (has_same_size_and_mtime(now, before) && !FileSystem::of(directory_of(path)).keeps_inode_numbers);
}

bool names_version(const std::string& path, const struct stat& status) {
  const auto now = try_status_of(path, Links::kKeep);
  return now && is_same_file(path, *now, status) && has_same_size_and_mtime(*now, status);
}

std::string keep_visibly(const std::string& temporary, const std::string& path) {
  // In front, so that the suffix still says what the file is.
  const std::string name = ("kept-" + unique_digits() + "-" + name_of(path)).substr(0, NAME_MAX);
  const std::string visible = join_path(directory_of(path), name);
  return rename_over(temporary, visible) ? visible : temporary;
}

bool remove_version(const std::string& path, const struct stat& status) {
  // The file is renamed aside before it is examined, so that no other can take its place in between. If that
  // fails, as on a full disk or some remote ones, it is examined and removed where it is.
  const std::string temporary = temporary_name_beside(path);
  const bool is_taken_out = rename_with(RENAME_NOREPLACE, path, temporary);
  const std::string& doomed = is_taken_out ? temporary : path;
  const bool is_expected = names_version(doomed, status);
  if (is_expected && remove_name(doomed)) return true;
  const int cause = errno;
  if (is_taken_out) put_back(temporary, path);
  if (is_expected) throw system_error(printable(path) + ": cannot remove", cause);
  return false;
}

}  // namespace gcmcrypt::cmd

#include "cmd/batch/attributes.h"

#include <sys/xattr.h>
#include <unistd.h>

#include <cstdio>

#include "base/error.h"
#include "cmd/console.h"

namespace gcmcrypt::cmd {
namespace {

constexpr mode_t kAnyExecute = S_IXUSR | S_IXGRP | S_IXOTH;

bool set_owner(const File& file, uid_t user, gid_t group) {
  return uninterrupted([&] { return fchown(file.number(), user, group); }) == 0;
}

// Where all files have one mode, as on exFAT, chmod may be refused even if it would change nothing.
bool set_mode(const File& file, mode_t mode) {
  return (file.status().st_mode & ALLPERMS) == mode ||
         uninterrupted([&] { return fchmod(file.number(), mode); }) == 0;
}

bool has_same_owner(const struct stat& a, const struct stat& b) {
  return a.st_uid == b.st_uid && a.st_gid == b.st_gid;
}

// Access lists and labels among them. False if one could not be copied.
bool copy_extended_attributes(const File& from, const File& to) {
  constexpr size_t kLargest = 64 * kKiB;
  // A list inherited from the directory would let in someone whom `from` keeps out.
  fremovexattr(to.number(), "system.posix_acl_access");
  if (flistxattr(from.number(), nullptr, 0) <= 0) return true;
  std::vector<char> names(kLargest);
  Bytes value(kLargest);
  const ssize_t names_size = flistxattr(from.number(), names.data(), names.size());
  bool has_all = names_size >= 0;
  for (const char* name = names.data(); name - names.data() < names_size;
       name += std::string_view(name).size() + 1) {
    const ssize_t size = fgetxattr(from.number(), name, value.data(), value.size());
    if (size < 0 || fsetxattr(to.number(), name, value.data(), static_cast<size_t>(size), 0) != 0)
      has_all = false;
  }
  return has_all;
}

std::string describe_access(const struct stat& status) {
  char text[64];
  std::snprintf(text, sizeof text, "owner %u:%u, mode %03o", status.st_uid, status.st_gid,
                status.st_mode & ALLPERMS);
  return text;
}

}  // namespace

void keep_owner(const struct stat& from, const File& to) {
  if (!has_same_owner(from, to.status()) && !set_owner(to, from.st_uid, from.st_gid))
    throw file_error(to.name(), "cannot keep its owner");
}

void keep_mode_and_extended_attributes(const File& from, const File& to) {
  copy_extended_attributes(from, to);
  if (!set_mode(to, from.status().st_mode & ALLPERMS)) throw file_error(to.name(), "cannot keep its mode");
}

void preserve_attributes(const File& from, const File& to, mode_t extra_mode) {
  const struct stat wanted = from.status();
  const struct stat before = to.status();
  mode_t mode = (wanted.st_mode & ALLPERMS) | extra_mode;
  if (!has_same_owner(wanted, before) && !set_owner(to, wanted.st_uid, wanted.st_gid)) {
    warn_once(to.name(), "cannot preserve the owner");
    mode &= ~mode_t{S_ISUID};
    if (wanted.st_gid != before.st_gid && !set_owner(to, before.st_uid, wanted.st_gid)) {
      // The group that it has instead gets no more than everyone does.
      mode &= ~mode_t{S_ISGID | S_IRWXG} | (mode & S_IRWXO) << 3;
    }
  }
  // Setting a user's attribute needs write access, which an output that is up to date may lack.
  if ((before.st_mode & S_IWUSR) == 0) set_mode(to, (before.st_mode & ACCESSPERMS) | S_IWUSR);
  if (!copy_extended_attributes(from, to)) warn_once(to.name(), "cannot preserve all extended attributes");
  if (!set_mode(to, mode) || (to.status().st_mode & ALLPERMS) != mode)
    warn_once(to.name(), "cannot preserve the mode");
}

void copy_mtime(const struct stat& from, const File& to) {
  // Servers on libfuse 2, such as exFAT's, ignore a call that leaves out the atime.
  const timespec times[] = {{0, UTIME_NOW}, from.st_mtim};
  if (uninterrupted([&] { return futimens(to.number(), times); }) == 0) return;
  // Some mounts do not let users set times. The data matters more.
  if (errno != EPERM && errno != EOPNOTSUPP && errno != ENOSYS)
    throw file_error(to.name(), "cannot set its mtime");
}

void warn_if_removal_loses_attributes(const struct stat& input, const std::string& input_name,
                                      const File& output) {
  const struct stat now = output.status();
  const bool loses_owner = !has_same_owner(input, now);
  const bool loses_execute = (input.st_mode & kAnyExecute) != 0 && (now.st_mode & kAnyExecute) == 0;
  if (loses_owner || loses_execute)
    warn_once(input_name, "--remove does not keep owners or execute bits; --preserve does");
}

std::optional<std::string> describe_lost_access(const struct stat& old, const File& output) {
  const struct stat now = output.status();
  const bool loses_group = old.st_gid != now.st_gid && (old.st_mode & S_IRWXG) != 0;
  if (old.st_uid == now.st_uid && !loses_group && (old.st_mode & ~now.st_mode & ACCESSPERMS) == 0)
    return std::nullopt;
  return output.name() + ": it now has " + describe_access(now) + "; the file that it replaced had " +
         describe_access(old);
}

}  // namespace gcmcrypt::cmd

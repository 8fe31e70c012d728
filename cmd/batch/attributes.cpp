#include "cmd/batch/attributes.h"

#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <vector>

#include "base/error.h"
#include "cmd/batch/permissions.h"
#include "cmd/console.h"

namespace gcmcrypt::cmd {
namespace {

constexpr mode_t kAnyExecute = S_IXUSR | S_IXGRP | S_IXOTH;
constexpr uid_t kSameUser = -1U;
constexpr const char* kAccessList = "system.posix_acl_access";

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

// For a file that gets another group: that group and everyone else get only what both had.
mode_t without_group_rights(mode_t mode) {
  const mode_t shared = mode & mode >> 3 & S_IRWXO;
  return (mode & ~mode_t{S_ISGID | S_IRWXG | S_IRWXO}) | shared << 3 | shared;
}

// The access list comes last, since it may take away the write access that setting the others needs.
std::vector<std::string> attribute_names(const File& file) {
  if (flistxattr(file.number(), nullptr, 0) <= 0) return {};
  std::vector<char> list(XATTR_LIST_MAX);
  const ssize_t size = flistxattr(file.number(), list.data(), list.size());
  if (size < 0) throw file_error(file.name(), "cannot list its extended attributes");
  std::vector<std::string> names;
  for (const char* name = list.data(); name - list.data() < size; name += names.back().size() + 1)
    names.emplace_back(name);
  std::partition(names.begin(), names.end(), [](const std::string& name) { return name != kAccessList; });
  return names;
}

// The system sets the others, such as an SELinux label, on each file by itself.
bool is_set_by_users(std::string_view name) {
  return name.starts_with("user.") || name.starts_with("trusted.") || name.starts_with("system.posix_acl_") ||
         name == "security.capability";
}

// Gives `to` the extended attributes of `from`, and removes its others. Returns the names for which it could
// not.
std::vector<std::string> match_extended_attributes(const File& from, const File& to,
                                                   ExtendedAttributes which) {
  std::vector<std::string> wanted = attribute_names(from);
  if (which == ExtendedAttributes::kAccessList)
    std::erase_if(wanted, [](const std::string& name) { return name != kAccessList; });
  std::vector<std::string> surplus = attribute_names(to);
  std::erase_if(surplus, [&](const std::string& name) {
    return !is_set_by_users(name) || std::ranges::count(wanted, name) != 0;
  });
  if (wanted.empty() && surplus.empty()) return {};

  add_mode(to, S_IWUSR);
  std::vector<std::string> failed;
  for (const std::string& name : surplus) {
    if (fremovexattr(to.number(), name.c_str()) != 0) failed.push_back(name);
  }
  Bytes value(XATTR_SIZE_MAX);
  for (const std::string& name : wanted) {
    const ssize_t size = fgetxattr(from.number(), name.c_str(), value.data(), value.size());
    if (size < 0 || fsetxattr(to.number(), name.c_str(), value.data(), static_cast<size_t>(size), 0) != 0)
      failed.push_back(name);
  }
  return failed;
}

bool has_access_list(const std::vector<std::string>& names) {
  return std::ranges::count(names, kAccessList) != 0;
}

std::string describe_access(const struct stat& status) {
  char text[64];
  std::snprintf(text, sizeof text, "owner %u:%u, mode %03o", status.st_uid, status.st_gid,
                status.st_mode & ALLPERMS);
  return text;
}

}  // namespace

void keep_owner(const std::string& path, const io::FileSource& from, const File& to) {
  const struct stat& old = from.status();
  const struct stat now = to.status();
  if (has_same_owner(old, now) || set_owner(to, old.st_uid, old.st_gid)) return;
  if (old.st_uid != now.st_uid)
    require_access(path, W_OK, path, "cannot replace another user's file without the right to write it");
  if (old.st_gid == now.st_gid || set_owner(to, kSameUser, old.st_gid)) return;
  if (without_group_rights(old.st_mode) == old.st_mode && !has_access_list(attribute_names(from.file())))
    return;
  throw Error(Failure::kSystem,
              to.name() + ": cannot keep its group, " + std::to_string(old.st_gid) + ", which you are not in",
              "give it one of your groups with chgrp, or ask a member");
}

void keep_mode_and_extended_attributes(const File& from, const File& to) {
  const struct stat old = from.status();
  const struct stat now = to.status();
  mode_t mode = old.st_mode & ALLPERMS;
  if (old.st_gid != now.st_gid) mode = without_group_rights(mode);
  if (old.st_uid != now.st_uid) {
    mode = (mode & ~mode_t{S_ISUID}) | S_IRUSR | S_IWUSR;
    warn_once(to.name(), "you become its owner, in place of user " + std::to_string(old.st_uid));
  }
  if (has_access_list(match_extended_attributes(from, to, ExtendedAttributes::kAll)))
    throw Error(Failure::kSystem, to.name() + ": cannot keep its access list");
  if (!set_mode(to, mode)) throw file_error(to.name(), "cannot keep its mode");
}

void limit_access(const std::string& path, const struct stat& old, const File& to) {
  const struct stat now = to.status();
  mode_t mode = now.st_mode & ALLPERMS;
  if (old.st_gid != now.st_gid && !set_owner(to, kSameUser, old.st_gid))
    mode &= without_group_rights(old.st_mode) | S_IRWXU;
  const ssize_t size = lgetxattr(path.c_str(), kAccessList, nullptr, 0);
  if (size > 0) {
    Bytes list(static_cast<size_t>(size));
    if (lgetxattr(path.c_str(), kAccessList, list.data(), list.size()) != size ||
        fsetxattr(to.number(), kAccessList, list.data(), list.size(), 0) != 0) {
      mode &= S_IRWXU;
    }
  } else {
    fremovexattr(to.number(), kAccessList);  // one that its directory gave it
  }
  if (size > 0 || mode != (now.st_mode & ALLPERMS)) set_mode(to, mode);
}

void preserve_attributes(const File& from, const File& to, ExtendedAttributes which) {
  const struct stat wanted = from.status();
  const struct stat before = to.status();
  mode_t mode = wanted.st_mode & ALLPERMS;
  if (!has_same_owner(wanted, before) && !set_owner(to, wanted.st_uid, wanted.st_gid)) {
    warn_once(to.name(), "cannot preserve the owner");
    // This user could read the input, and must be able to read the output as its owner.
    if (wanted.st_uid != before.st_uid)
      mode = (mode & ~mode_t{S_ISUID}) | S_IRUSR | (S_ISDIR(wanted.st_mode) ? S_IXUSR : 0);
    if (wanted.st_gid != before.st_gid && !set_owner(to, kSameUser, wanted.st_gid))
      mode = without_group_rights(mode);
  }
  const std::vector<std::string> failed = match_extended_attributes(from, to, which);
  if (!failed.empty()) warn_once(to.name(), "cannot preserve all extended attributes");
  // Without its list, the mode would let in those whom the list kept out.
  if (has_access_list(failed)) mode &= ~mode_t{S_IRWXG | S_IRWXO};
  if (!set_mode(to, mode) || (to.status().st_mode & ALLPERMS) != mode)
    warn_once(to.name(), "cannot preserve the mode");
}

void add_mode(const File& file, mode_t bits) {
  if (const mode_t mode = file.status().st_mode & ALLPERMS; (mode & bits) != bits)
    set_mode(file, mode | bits);
}

bool has_other_owner_or_execute_bits(const struct stat& input, const File& output) {
  return (input.st_mode & kAnyExecute) != 0 || !has_same_owner(input, output.status());
}

void keep_private_and_executable(const io::FileSource& input, const File& plaintext) {
  if ((input.status().st_mode & kAnyExecute) != 0) add_mode(plaintext, S_IXUSR);
  if (!has_same_owner(input.status(), plaintext.status()))
    warn_once(input.name(), "the decrypted file is yours alone; --preserve gives it to this file's owner");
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

#include "daemon/setup/locked_directory.h"

#include <grp.h>
#include <sys/file.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/error.h"
#include "base/path.h"

namespace gcmcrypt::daemon {
namespace {

constexpr const char* kServiceGroup = "gcmcrypt";
constexpr const char* kAcl = "system.posix_acl_access";

bool copy_permissions(const std::string& path, const struct stat& old, int file) {
  std::array<char, 64 * kKiB> acl;
  const ssize_t size = getxattr(path.c_str(), kAcl, acl.data(), acl.size());
  if (size < 0) fremovexattr(file, kAcl);  // which the directory may have given it
  return fchown(file, old.st_uid, old.st_gid) == 0 && fchmod(file, old.st_mode & 07777) == 0 &&
         (size < 0 || fsetxattr(file, kAcl, acl.data(), static_cast<size_t>(size), 0) == 0);
}

bool set_permissions(int file, bool is_secret) {
  if (!is_secret) return fchmod(file, 0644) == 0;
  const group* service = getgrnam(kServiceGroup);
  const bool is_shared = service != nullptr && fchown(file, static_cast<uid_t>(-1), service->gr_gid) == 0;
  return fchmod(file, is_shared ? 0640 : 0600) == 0;
}

}  // namespace

LockedDirectory::LockedDirectory(const std::string& path) : directory_(File::open(path, O_DIRECTORY)) {
  if (uninterrupted([&] { return flock(directory_.number(), LOCK_EX); }) != 0)
    throw file_error(path, "cannot lock");
}

void LockedDirectory::write(const std::string& path, ByteView content, bool is_secret) const {
  // Under the lock one name will do, and the next run removes what a killed one left.
  const std::string temporary = join_path(directory_of(path), ".gcmcryptd-new");
  const auto old = status_of(path, Links::kKeep);
  unlink(temporary.c_str());
  Descriptor created(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!created) throw file_error(path, "cannot write beside it");
  try {
    const File file(std::move(created), path);
    file.write(content);
    if (!(old ? copy_permissions(path, *old, file.number()) : set_permissions(file.number(), is_secret)))
      throw file_error(path, "cannot set its owner and mode");
    file.sync();
    if (rename(temporary.c_str(), path.c_str()) != 0) throw file_error(path, "cannot replace");
  } catch (...) {
    unlink(temporary.c_str());
    throw;
  }
  File::open(directory_of(path), O_DIRECTORY).sync();
  directory_.sync();
}

}  // namespace gcmcrypt::daemon

#include "cmd/edit/private_folder.h"

#include <linux/magic.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/path.h"
#include "base/text.h"
#include "cmd/console.h"
#include "cmd/process/environment.h"

namespace gcmcrypt::cmd {
namespace {

constexpr std::string_view kFolderPrefix = "gcmcrypt-edit-";

bool is_in_memory(const std::string& directory) {
  struct statfs system {};
  return statfs(directory.c_str(), &system) == 0 &&
         (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC);
}

// Not valid if the folder cannot be opened, or another run holds it.
Descriptor lock_folder(const std::string& path, int kind) {
  Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  return folder && flock(folder.get(), kind) == 0 ? std::move(folder) : Descriptor();
}

// Only SIGKILL leaves a folder behind. It may hold the only copy of an edit, so it is not deleted.
void warn_of_abandoned_folders(const std::string& parent) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(parent, ignored)) {
    const std::string path = entry.path();
    if (!name_of(path).starts_with(kFolderPrefix)) continue;
    const Descriptor folder = lock_folder(path, LOCK_SH | LOCK_NB);
    struct stat status {};
    if (!folder || fstat(folder.get(), &status) != 0 || status.st_uid != geteuid()) continue;
    if (std::filesystem::is_empty(path, ignored)) continue;
    warn(printable(path) +
         ": an edit that was killed left plaintext here; take what you need, and delete it");
  }
}

}  // namespace

PrivateFolder::PrivateFolder(const std::string& file_name) {
  if (!make_folder_in(variable_or("XDG_RUNTIME_DIR"), file_name) && !make_folder_in("/dev/shm", file_name)) {
    throw Error(Failure::kUsage,
                "neither $XDG_RUNTIME_DIR nor /dev/shm is a tmpfs that can hold the plaintext",
                "set XDG_RUNTIME_DIR to a folder on a tmpfs");
  }
  lock_ = lock_folder(folder_, LOCK_EX);
  // There is only one file until the editor starts, and from then on signals are blocked.
  on_signal_.emplace([this] {
    unlink(file_path_.c_str());
    rmdir(folder_.c_str());
  });
}

bool PrivateFolder::make_folder_in(const std::string& parent, const std::string& file_name) {
  if (!parent.starts_with('/') || !is_in_memory(parent)) return false;
  warn_of_abandoned_folders(parent);
  parent_ = parent;
  folder_ = join_path(parent, std::string(kFolderPrefix) + "XXXXXX");
  if (mkdtemp(folder_.data()) == nullptr) return false;
  chmod(folder_.c_str(), 0700);  // whatever the umask
  file_path_ = join_path(folder_, file_name);
  return true;
}

PrivateFolder::~PrivateFolder() {
  std::error_code failure;
  std::filesystem::remove_all(folder_, failure);
  if (failure) {
    write_message("gcmcrypt: " + printable(folder_) + ": cannot delete this plaintext: " + failure.message());
  }
}

File PrivateFolder::create_file() const {
  Descriptor file(open(file_path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file || fchmod(file.get(), 0600) != 0) throw file_error(file_path_, "cannot create");
  return {std::move(file), file_path_};
}

File PrivateFolder::reopen_file() const {
  File file = File::open(file_path_, O_RDONLY | O_NONBLOCK);
  if (!S_ISREG(file.status().st_mode))
    throw Error(Failure::kSystem, file.name() + ": it is not a regular file");
  return file;
}

std::vector<std::string> PrivateFolder::other_files() const {
  std::vector<std::string> paths;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder_, ignored)) {
    if (is_regular_file(entry.symlink_status(ignored)) && entry.path() != file_path_)
      paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

}  // namespace gcmcrypt::cmd

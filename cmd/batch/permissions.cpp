#include "cmd/batch/permissions.h"

#include <unistd.h>

#include <filesystem>
#include <forward_list>
#include <mutex>

#include "app/signals.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "cmd/descriptors.h"

namespace gcmcrypt::cmd {
namespace {

// The umask can be read only by setting it, so that is done before there are threads.
const mode_t kUmask = [] {
  const mode_t mask = umask(0);
  umask(mask);
  return mask;
}();

// Only a file's owner may open it with O_NOATIME, and whoever is privileged to act as the owner.
bool acts_as_owner(const std::string& path) {
  return geteuid() == 0 || Descriptor(open(path.c_str(), O_RDONLY | O_NOATIME | O_NONBLOCK | O_CLOEXEC));
}

// A mount, an attribute or a sticky directory can each hold a file in its place.
void require_unpinned(const std::string& path, const std::string& verb) {
  static const uid_t user = geteuid();
  struct statx status {};
  if (statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_UID, &status) != 0) return;
  const auto refuse = [&](const char* cause, const char* hint) {
    throw Error(Failure::kSystem, printable(path) + ": cannot " + verb + " it, since " + cause, hint);
  };
  if ((status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0)
    refuse("it is a bind mount", "mount its directory instead, or write another file and copy that over it");
  if ((status.stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND)) != 0)
    refuse("it is immutable or append-only", "`chattr -ia` lifts that");
  if (status.stx_uid == user || user == 0) return;
  const auto directory = status_of(directory_of(path), Links::kFollow);
  if (directory && (directory->st_mode & S_ISVTX) != 0 && directory->st_uid != user && !acts_as_owner(path))
    refuse("it is another user's, in a sticky directory", "ask its owner, or `chmod -t` the directory");
}

void require_writable_output(const std::string& path, const OutputOptions& options) {
  const auto status = status_of(path, Links::kFollow);
  if (status && !S_ISREG(status->st_mode)) return require_access(path, W_OK, path, "cannot open");
  const std::string place = status ? real_path(path) : path;
  require_access(directory_of(place), W_OK | X_OK, path, "cannot create");
  if (status && options.force) require_replaceable(place);
}

class UnlockedDirectory {
 public:
  UnlockedDirectory(std::string path, const struct stat& status)
      : path_(std::move(path)),
        status_(status),
        cleanup_([this] { set_mode(0); }, [this] { set_mode(S_IWUSR); }) {}
  ~UnlockedDirectory() { set_mode(0); }

 private:
  // Another directory may have taken its name.
  void set_mode(mode_t extra) const {
    const Descriptor directory(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    struct stat now {};
    if (directory && fstat(directory.get(), &now) == 0 && FileId(now) == FileId(status_))
      fchmod(directory.get(), (status_.st_mode & ALLPERMS) | extra);
  }

  std::string path_;
  struct stat status_;
  SignalCleanup cleanup_;
};

}  // namespace

void require_permissions(const JobPlan& plan, const OutputOptions& options) {
  if (const auto& directory = plan.output_directory) {
    std::filesystem::path existing = *directory;
    while (existing.has_relative_path() && !status_of(existing, Links::kFollow))
      existing = existing.parent_path();
    if (existing != *directory)
      require_access(existing.empty() ? "." : existing, W_OK | X_OK, *directory, "cannot make the directory");
  }
  // With many files, each is checked in its turn, since some may succeed.
  if (plan.is_many()) return;
  const std::string& input = plan.operands.front();
  const bool is_named = !descriptor_named(input);
  if (is_named) require_access(input, R_OK, input, "cannot open");
  if (options.remove) require_removable(input);
  // With --update the output may be skipped, and so need not be writable.
  if (options.update || plan.naming.rule == Naming::Rule::kNoOutput) return;
  if (plan.output) {
    if (!descriptor_named(*plan.output)) require_writable_output(*plan.output, options);
  } else if (const auto status = is_named ? status_of(input, Links::kFollow) : std::nullopt;
             status && S_ISREG(status->st_mode)) {
    const std::string directory = plan.output_directory.value_or(directory_of(input));
    require_access(directory, W_OK | X_OK, directory, "cannot create a file there");
  }
}

void require_access(const std::string& target, int mode, const std::string& path, const char* action) {
  if (faccessat(AT_FDCWD, target.c_str(), mode, AT_EACCESS) != 0 && (errno == EACCES || errno == EROFS))
    throw file_error(path, action);
}

void require_replaceable(const std::string& path) { require_unpinned(path, "replace"); }

void require_removable(const std::string& path) {
  thread_local std::string last_writable;
  if (std::string directory = directory_of(path); directory != last_writable) {
    require_access(directory, W_OK | X_OK, path, "cannot remove");
    last_writable = std::move(directory);
  }
  require_unpinned(path, "remove");
}

void unlock_directory(const std::string& path) {
  // A walk asks about one directory many times over.
  thread_local std::string last_path;
  if (path == last_path) return;
  last_path = path;
  static std::mutex mutex;
  static std::forward_list<UnlockedDirectory> unlocked;
  const std::lock_guard lock(mutex);
  const auto status = try_status_of(path, Links::kFollow);
  if (status && (status->st_mode & S_IWUSR) == 0 && status->st_uid == geteuid() &&
      faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) {
    unlocked.emplace_front(path, *status);
  }
}

bool umask_hinders_owner() { return (kUmask & S_IRWXU) != 0; }

}  // namespace gcmcrypt::cmd

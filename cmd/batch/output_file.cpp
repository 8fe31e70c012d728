#include "cmd/batch/output_file.h"

#include <unistd.h>

#include <cstdio>

#include "base/path.h"
#include "base/random.h"
#include "base/text.h"

namespace gcmcrypt {
namespace {

// Without privileges, an unnamed file can be linked only through /proc.
bool can_name_descriptors() {
  static const bool mounted = access("/proc/self/fd", F_OK) == 0;
  return mounted;
}

bool rename_with(unsigned flags, const std::string& from, const std::string& to) {
  return uninterrupted([&] { return renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), flags); }) == 0;
}

bool unsupported(int error) { return error == EINVAL || error == ENOSYS || error == EOPNOTSUPP; }

}  // namespace

Error output_exists(const std::string& path, const std::string& hint) {
  return {Failure::kSystem, printable(path) + ": the output already exists", hint};
}

OutputFile::OutputFile(std::string path, mode_t mode) : path_(std::move(path)), file_(open(mode), path_) {}

OutputFile::~OutputFile() {
  if (temporary_cleanup_) uninterrupted([&] { return unlink(temporary_path_.c_str()); });
}

Descriptor OutputFile::open(mode_t mode) {
  int number = -1;
  if (can_name_descriptors()) {
    number = ::open(directory_of(path_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
  }
  // File systems refuse O_TMPFILE in many ways; a real obstacle shows again here.
  if (number < 0) {
    take_temporary_name([&](const char* name) {
      number = uninterrupted([&] { return ::open(name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode); });
      return number >= 0;
    });
  }
  return Descriptor(number);
}

void OutputFile::take_temporary_name(const std::function<bool(const char*)>& make) {
  std::array<uint8_t, 8> unique{};
  fill_random(unique);
  temporary_path_ = join_path(directory_of(path_), ".gcmcrypt-" + to_hex(unique) + ".tmp");
  const char* name = temporary_path_.c_str();
  int failure = 0;
  temporary_cleanup_.emplace([name] { unlink(name); }, [&] { failure = make(name) ? 0 : errno; });
  if (failure != 0) {
    temporary_cleanup_.reset();
    throw system_error(printable(path_) + ": cannot create", failure);
  }
}

bool OutputFile::link_as(const char* name) const {
  char self[32];
  std::snprintf(self, sizeof self, "/proc/self/fd/%d", file_.number());
  return uninterrupted([&] { return linkat(AT_FDCWD, self, AT_FDCWD, name, AT_SYMLINK_FOLLOW); }) == 0;
}

bool OutputFile::rename_unless_taken() const {
  if (rename_with(RENAME_NOREPLACE, temporary_path_, path_)) return true;
  if (!unsupported(errno)) return false;
  if (link(temporary_path_.c_str(), path_.c_str()) == 0) return true;
  if (errno != EPERM && !unsupported(errno)) return false;
  // With neither call, looking first is the best that can be done.
  if (!status_of(path_, Links::kKeep)) return rename_with(0, temporary_path_, path_);
  errno = EEXIST;
  return false;
}

void OutputFile::sync_name_or_undo(const std::function<void()>& undo) const {
  try {
    sync_directory(directory_of(path_));
  } catch (const Error&) {
    undo();
    throw;
  }
}

void OutputFile::create(bool durable) {
  if (durable) file_.sync();
  file_.flush();
  if (!(temporary_cleanup_ ? rename_unless_taken() : link_as(path_.c_str()))) {
    throw errno == EEXIST ? output_exists(path_, "something else made it meanwhile")
                          : file_error(path_, "cannot create");
  }
  if (durable) sync_name_or_undo([&] { unlink(path_.c_str()); });
}

void OutputFile::replace(const std::function<void()>& last_check) {
  file_.sync();
  file_.flush();
  if (last_check) last_check();
  if (!temporary_cleanup_) take_temporary_name([&](const char* name) { return link_as(name); });
  // An exchange keeps the old file, under the temporary name, until the new one is known to be on disk.
  const bool exchanged = rename_with(RENAME_EXCHANGE, temporary_path_, path_);
  if (!exchanged && !rename_with(0, temporary_path_, path_)) throw file_error(path_, "cannot replace");
  sync_name_or_undo([&] {
    if (exchanged) rename_with(0, temporary_path_, path_);
  });
}

}  // namespace gcmcrypt

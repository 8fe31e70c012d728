#include "cmd/batch/commit/staged_file.h"

#include <unistd.h>

#include <cstdio>

#include "base/path.h"
#include "base/text.h"
#include "cmd/batch/commit/names.h"

namespace gcmcrypt::cmd {
namespace {

// Without privileges, an unnamed file can be linked only through /proc.
bool can_name_descriptors() {
  static const bool mounted = access("/proc/self/fd", F_OK) == 0;
  return mounted;
}

bool is_known_to_differ(const std::string& path, const File& file) {
  struct stat at_path {};
  struct stat of_file {};
  return lstat(path.c_str(), &at_path) == 0 && fstat(file.number(), &of_file) == 0 &&
         !is_same_file(path, at_path, of_file);
}

}  // namespace

Error output_exists(const std::string& path, const std::string& hint) {
  return {Failure::kSystem, printable(path) + ": the output already exists", hint, EEXIST};
}

StagedFile::StagedFile(std::string path, mode_t mode)
    : path_(std::move(path)), file_system_(FileSystem::of(directory_of(path_))), file_(open(mode), path_) {}

StagedFile::~StagedFile() {
  if (temporary_cleanup_) remove_name(temporary_path_);
}

Descriptor StagedFile::open(mode_t mode) {
  int number = -1;
  if (file_system_.links_unnamed_files && can_name_descriptors()) {
    number = ::open(directory_of(path_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
  }
  // File systems refuse O_TMPFILE in many ways, so any failure leads here, where a real one will recur.
  if (number < 0) {
    take_temporary_name([&](const char* name) {
      number = uninterrupted([&] { return ::open(name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode); });
      return number >= 0;
    });
  }
  return Descriptor(number);
}

void StagedFile::take_temporary_name(const std::function<bool(const char*)>& make) {
  temporary_path_ = temporary_name_beside(path_);
  const char* name = temporary_path_.c_str();
  int failure = 0;
  temporary_cleanup_.emplace([name] { unlink(name); }, [&] { failure = make(name) ? 0 : errno; });
  if (failure != 0) {
    temporary_cleanup_.reset();
    throw system_error(printable(path_) + ": cannot create", failure);
  }
}

void StagedFile::link_temporarily() {
  if (!temporary_cleanup_) take_temporary_name([&](const char* name) { return link_as(name); });
}

bool StagedFile::link_as(const char* name) const {
  char self[32];
  std::snprintf(self, sizeof self, "/proc/self/fd/%d", file_.number());
  return uninterrupted([&] { return linkat(AT_FDCWD, self, AT_FDCWD, name, AT_SYMLINK_FOLLOW); }) == 0;
}

void StagedFile::finish(bool will_be_synced) {
  if (file_system_.reports_errors_on_close) file_.flush();
  if (will_be_synced && !file_system_.syncs_unnamed_files) link_temporarily();
}

void StagedFile::create() {
  if (!(temporary_cleanup_ ? rename_unless_taken(temporary_path_, path_) : link_as(path_.c_str()))) {
    throw errno == EEXIST ? output_exists(path_, "something else made it meanwhile")
                          : file_error(path_, "cannot create");
  }
  temporary_cleanup_.reset();
  stage_ = Stage::kCreated;
}

bool StagedFile::replace(const struct stat& old) {
  if (!names_version(path_, old)) return false;
  link_temporarily();
  if (file_system_.heeds_exchanges && exchange_names(temporary_path_, path_)) {
    stage_ = Stage::kExchanged;
    if (names_version(temporary_path_, old)) return true;
    put_back();
    return false;
  }
  if ((file_system_.heeds_exchanges && !is_unsupported(errno)) || !rename_over(temporary_path_, path_))
    throw file_error(path_, "cannot replace");
  temporary_cleanup_.reset();
  stage_ = Stage::kReplacedForGood;
  return true;
}

void StagedFile::put_back() {
  const bool is_back = exchange_names(temporary_path_, path_);
  stage_ = Stage::kUnnamed;
  // The temporary name now holds our own file again, unless a third one took the path in between.
  if (is_back && !is_known_to_differ(temporary_path_, file_)) return;
  temporary_cleanup_.reset();
  const std::string kept = printable(keep_visibly(temporary_path_, path_));
  throw Error(Failure::kSystem,
              printable(path_) +
                  (is_back ? ": it changed twice meanwhile; the later version is kept as "
                           : ": it was replaced; the file that was there is kept as ") +
                  kept,
              "see which version you want");
}

bool StagedFile::undo() {
  if (stage_ == Stage::kExchanged) put_back();
  if (stage_ == Stage::kCreated && !is_known_to_differ(path_, file_)) remove_name(path_);
  return stage_ != Stage::kReplacedForGood;
}

bool StagedFile::discard_old() {
  if (stage_ != Stage::kExchanged) return false;
  stage_ = Stage::kReplacedForGood;
  temporary_cleanup_.reset();
  if (!remove_name(temporary_path_)) throw file_error(temporary_path_, "cannot remove");
  return true;
}

}  // namespace gcmcrypt::cmd

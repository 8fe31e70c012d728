// A regular file that gets its name only when it is complete.
#pragma once

#include <optional>

#include "app/signals.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "cmd/batch/commit/file_system.h"

namespace gcmcrypt::cmd {

// It is built unnamed in its directory, or under a temporary name where the file system cannot do that.
// Until it is named, destroying it or a fatal signal leaves nothing. Nothing here syncs or locks: commit.h
// puts these steps in order.
class StagedFile {
 public:
  StagedFile(std::string path, mode_t mode);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  const std::string& path() const { return path_; }
  const File& file() const { return file_; }
  const FileSystem& file_system() const { return file_system_; }

  // Ends the writing, and reports errors that were held back.
  void finish(bool will_be_synced);

  // Names it. Fails if the path is taken.
  void create();
  // Names it, in place of the version that had `old`, and holds that under a temporary name where the file
  // system can. If something else is there, it stays, and this returns false.
  // Signals must be deferred from here until undo() or discard_old().
  bool replace(const struct stat& old);
  // Takes back create() or replace(). False if the file that was replaced is gone.
  bool undo();
  // Removes the file that replace() has held. False if there is none.
  bool discard_old();

 private:
  Descriptor open(mode_t mode);
  // `make` creates the name that it is given, and returns false with errno set if it cannot.
  void take_temporary_name(const std::function<bool(const char*)>& make);
  void link_temporarily();
  bool link_as(const char* name) const;
  void put_back();

  enum class Stage { kUnnamed, kCreated, kExchanged, kReplacedForGood };

  std::string path_;
  FileSystem file_system_;
  Stage stage_ = Stage::kUnnamed;
  std::string temporary_path_;
  std::optional<SignalCleanup> temporary_cleanup_;  // set while the temporary name is ours to remove
  File file_;
};

// With EEXIST as its system_errno().
Error output_exists(const std::string& path, const std::string& hint);

}  // namespace gcmcrypt::cmd

// Where plaintext lies while it is edited.
#pragma once

#include <optional>
#include <vector>

#include "app/signals.h"
#include "base/descriptor.h"

namespace gcmcrypt::cmd {

// A private folder in memory, which goes with all that an editor has put into it.
class PrivateFolder {
 public:
  // Under $XDG_RUNTIME_DIR, or else /dev/shm; Failure::kUsage if neither is a tmpfs that we can write to.
  // `file_name` is that of the one file, and has no slash.
  explicit PrivateFolder(const std::string& file_name);
  PrivateFolder(const PrivateFolder&) = delete;
  PrivateFolder& operator=(const PrivateFolder&) = delete;
  ~PrivateFolder();

  // The directory that holds the folder.
  const std::string& parent() const { return parent_; }
  // Absolute, so no editor takes it for an option.
  const std::string& file_path() const { return file_path_; }

  File create_file() const;
  // By its name, since editors replace a file to save it. Throws unless it is still a regular file.
  File reopen_file() const;
  // The paths of the regular files that the editor has put beside it.
  std::vector<std::string> other_files() const;

 private:
  bool make_folder_in(const std::string& parent, const std::string& file_name);

  std::string parent_;
  std::string folder_;
  std::string file_path_;
  Descriptor lock_;  // tells other runs that the folder is in use
  std::optional<SignalCleanup> on_signal_;
};

}  // namespace gcmcrypt::cmd

// A regular file that gets its name only when it is complete.
#pragma once

#include <optional>

#include "app/signals.h"
#include "base/descriptor.h"
#include "base/error.h"

namespace gcmcrypt {

// It is built unnamed in its directory, or under a temporary name where the file system cannot do that.
// Unless create() or replace() returns, nothing is left and what was at the path is untouched.
class OutputFile {
 public:
  OutputFile(std::string path, mode_t mode);
  ~OutputFile();

  const File& file() const { return file_; }

  // Fails if the path is taken. With `durable`, the file and its name are on disk afterwards.
  void create(bool durable);
  // Takes the place of what is at the path, atomically and durably. `last_check` runs after the slow
  // part, and may throw to call it off.
  void replace(const std::function<void()>& last_check = {});

 private:
  Descriptor open(mode_t mode);
  // `make` creates the name that it is given, and returns false with errno set if it cannot.
  void take_temporary_name(const std::function<bool(const char*)>& make);
  bool link_as(const char* name) const;
  bool rename_unless_taken() const;
  void sync_name_or_undo(const std::function<void()>& undo) const;

  std::string path_;
  std::string temporary_path_;
  std::optional<SignalCleanup> temporary_cleanup_;  // set while the temporary name is ours
  File file_;
};

Error output_exists(const std::string& path, const std::string& hint);

}  // namespace gcmcrypt

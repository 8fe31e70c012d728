// An input that has been read, and whether it still is what was read.
#pragma once

#include "io/source.h"

namespace gcmcrypt::cmd {

class WatchedInput {
 public:
  // `source` is a whole file that has been read to its end. It need not outlive this.
  explicit WatchedInput(const io::FileSource& source);

  const File& file() const { return *file_; }
  // As it was when last found to hold what was read.
  const struct stat& status() const { return status_; }

  // Throws if what was read is no longer in the file: it may be a state that the file never had. Returns
  // whether the file has grown, as a log does.
  bool require_true_prefix();
  // Throws unless the file is all that was read, and nothing more. It ends the message with `consequence`.
  void require_unchanged(const std::string& consequence);

  Error changed(const std::string& consequence) const;

 private:
  bool still_holds_what_was_read(bool trusts_times);
  bool may_change_within_a_tick() const;

  std::shared_ptr<const File> file_;
  std::shared_ptr<const io::Fingerprint> fingerprint_;
  struct stat status_;
  off_t first_size_;
};

}  // namespace gcmcrypt::cmd

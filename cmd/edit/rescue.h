// Keeping an edit that cannot go into its file.
#pragma once

#include "format/gcm/stream.h"
#include "io/source.h"

namespace gcmcrypt::cmd {

class Rescue {
 public:
  // Seals a header now, so that no key or plugin can fail once there is an edit to lose.
  Rescue(std::string path, const format::Audience& audience, bool armor);

  // Encrypts `text` to PATH.edit-N.gcm. Where that cannot be written it goes to the same name in $TMPDIR or
  // /var/tmp, then in `memory_directory`, and at last to standard error. Returns where, safe to print. Call
  // it once.
  std::string save(io::Source& text, const std::string& memory_directory);

 private:
  std::string write_beside(const std::string& path) const;

  std::string path_;
  bool armor_;
  io::MemorySink sealed_;
  format::Encryptor encryptor_;
};

}  // namespace gcmcrypt::cmd

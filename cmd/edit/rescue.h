// Keeping an edit that cannot go into its file.
#pragma once

#include "format/gcm/stream.h"
#include "io/source.h"

namespace gcmcrypt::cmd {

// For a file that was replaced during the edit, whose readers may be fewer now: only the key or passphrase
// that opened it. Gives nothing if others may share that secret, and it no longer opens the file at `path`.
std::optional<format::Audience> own_audience(const std::string& path, const format::UnlockedHeader& opened,
                                             const format::Keyring& keyring,
                                             const std::shared_ptr<format::Plugins>& plugins);

// Each output is private, and replaces nothing. Where it cannot go beside the edited file it goes to $TMPDIR
// or /var/tmp, then to the memory directory, and at last to standard error.
class Rescue {
 public:
  // Seals the first header now, so that no key or plugin can fail once there is an edit to lose.
  Rescue(std::string path, const format::Audience& audience, bool armor);

  // For all that is saved from now on. Without an audience that works, it makes a key of its own, which is
  // not put beside the file.
  void change_audience(std::optional<format::Audience> audience);

  // Encrypts `text`, from its start, to PATH.edit-N`extension`.gcm. Returns where, safe to print.
  std::string save(io::Source& text, const std::string& extension, const std::string& memory_directory);
  // Where its own key is, if it made one.
  const std::optional<std::string>& key_place() const { return key_place_; }

 private:
  void start_file(const std::string& memory_directory);
  std::vector<std::string> places(const std::string& memory_directory) const;

  std::string path_;
  std::optional<format::Audience> audience_;
  bool armor_;
  io::MemorySink sealed_;
  std::optional<format::Encryptor> encryptor_;  // to sealed_
  std::optional<std::string> key_place_;
};

}  // namespace gcmcrypt::cmd

// Keeping an edit that cannot go into its file.
#pragma once

#include "format/gcm/audience.h"
#include "format/gcm/unlocked_header.h"
#include "io/source.h"

namespace gcmcrypt::cmd {

// For a file that was replaced during the edit, whose readers may be fewer now: only the key or passphrase
// that opened it. Gives nothing if others may share that secret, and it no longer opens the file at `path`.
std::optional<format::Audience> own_audience(const std::string& path, const format::UnlockedHeader& opened,
                                             const format::Keyring& keyring,
                                             const std::shared_ptr<format::Plugins>& plugins);

// Each output is private, and replaces nothing. Where it cannot go beside the edited file it goes to $TMPDIR
// or /var/tmp, then to `memory_directory`, and at last to standard error.
class Rescue {
 public:
  // Without an audience that works it makes a key of its own, which is not put beside the file.
  Rescue(std::string path, std::optional<format::Audience> audience, bool armor,
         std::string memory_directory);

  // Encrypts `text`, from its start, to PATH.edit-N`extension`.gcm. Returns where, safe to print.
  std::string save(io::Source& text, const std::string& extension = {});
  // Where its own key is, if it made one.
  const std::optional<std::string>& key_place() const { return key_place_; }

 private:
  void make_key();
  std::optional<std::string> write_somewhere(ByteView content, const std::string& suffix,
                                             bool may_go_beside) const;

  std::string path_;
  std::optional<format::Audience> audience_;
  bool armor_;
  std::string memory_directory_;
  std::optional<std::string> key_place_;
};

}  // namespace gcmcrypt::cmd

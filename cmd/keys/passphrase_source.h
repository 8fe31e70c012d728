// Getting a passphrase from where its option says.
#pragma once

#include <mutex>

#include "cmd/keys/key_options.h"
#include "cmd/keys/key_sources.h"

namespace gcmcrypt::cmd {

// A writer asks twice, since a mistyped passphrase would lock the data away.
enum class Ask { kOnce, kTwice };

class PassphraseSource {
 public:
  // Refuses two forms at once. It reads nothing yet. The references must outlive it.
  PassphraseSource(const CommandLine& command, const PassphraseOptions& options, KeySources& sources);

  const PassphraseOptions& options() const { return options_; }

  struct Raw {
    SecretBytes bytes;
    std::string where;
    bool from_file;  // then it is still to be cut at the end of its first line
  };
  Raw read_raw(Ask ask);

  // Both read it on the first call; later calls, from any thread, share the result or the failure.
  keys::Passphrase& get(Ask ask);
  // As it was given, for another program: it is not normalised.
  const SecretBytes& text();

 private:
  Raw read_file(const std::string& path);
  Raw read_descriptor(const std::string& number);
  Raw read_terminal(Ask ask) const;

  const CommandLine& command_;
  const PassphraseOptions& options_;
  KeySources& sources_;

  std::mutex mutex_;
  SecretBytes text_;
  std::optional<keys::Passphrase> passphrase_;
  std::exception_ptr failure_;
};

}  // namespace gcmcrypt::cmd

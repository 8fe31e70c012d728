// -p, --passphrase-file, --passphrase-env and --passphrase-fd, of which a user gives one.
#pragma once

#include <mutex>

#include "app/command_line.h"
#include "cmd/keys/key_sources.h"
#include "keys/passphrase.h"

namespace gcmcrypt::cmd {

// A writer asks twice, since a slip there cannot be undone.
enum class Ask { kOnce, kTwice };

class PassphraseOption {
 public:
  // `prefix` is "" or "new-".
  PassphraseOption(CommandLine& command, KeySources& sources, const std::string& prefix = {});

  // Throws if more than one form is given.
  bool given() const;
  // Whether it will come from the terminal, as it also does if no form is given.
  bool prompts() const { return !file_ && !variable_ && !descriptor_; }

  struct Raw {
    SecretBytes bytes;
    std::string where;
    bool from_file;  // then it is still to be cut at the end of its first line
  };
  Raw read_raw(Ask ask);

  // Reads it on the first call; later calls, from any thread, share the result or the failure.
  keys::Passphrase& get(Ask ask);

 private:
  Raw read_file(const std::string& path);
  Raw read_descriptor(const std::string& number);
  Raw read_terminal(Ask ask) const;

  CommandLine& command_;
  KeySources& sources_;
  std::string option_;
  bool is_new_;
  bool prompt_ = false;
  std::optional<std::string> file_;
  std::optional<std::string> variable_;
  std::optional<std::string> descriptor_;

  std::mutex mutex_;
  std::optional<keys::Passphrase> passphrase_;
  std::exception_ptr failure_;
};

// --kdf-memory and --kdf-passes.
class CostOptions {
 public:
  explicit CostOptions(CommandLine& command);
  keys::Argon2Cost cost() const;

 private:
  std::optional<std::string> memory_;
  std::optional<std::string> passes_;
};

}  // namespace gcmcrypt::cmd

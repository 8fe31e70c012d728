// Turning key options into keys: it reads files and variables, and unlocks what is locked.
#pragma once

#include <map>

#include "cmd/keys/passphrase_source.h"
#include "format/gcm/keyring.h"

namespace gcmcrypt::cmd {

using Keys = std::vector<keys::AnyKey>;
using NamedKeys = std::vector<keys::ParsedKeys::Entry>;

// One for each run. It reads each file once, so that a pipe or a locked key can serve two options.
class KeyLoader {
 public:
  // The references must outlive it.
  KeyLoader(const CommandLine& command, const KeyOptions& options);

  const CommandLine& command() const { return command_; }
  const KeyOptions& options() const { return options_; }
  KeySources& sources() { return sources_; }
  PassphraseSource& passphrase() { return passphrase_; }
  const std::shared_ptr<format::Plugins>& plugins() const { return plugins_; }
  bool has_unlocked() const { return has_unlocked_; }

  // A locked file takes the passphrase option, or else a prompt of its own.
  Keys secret_keys(const std::string& path) { return unlock_all(secret_file(path)); }
  // All that -k, -i and --key-env name.
  Keys secret_keys(const KeyList& list);
  // The same for a reader, who unlocks a key only if no other fits. This loader must outlive `keyring`.
  void add_to(format::Keyring& keyring, const std::string& path) { add_to(keyring, secret_file(path)); }
  void add_to(format::Keyring& keyring, const KeyList& list);
  // For a tunnel, which takes one file or variable, and fewer kinds of key.
  keys::SecretKeys tunnel_keys(const KeyList& list);

  // The keys that `option` was given as `texts`, and those in `files`, which the option `file_option` takes.
  NamedKeys public_keys(const Words& texts, const std::string& option, const Words& files,
                        const std::string& file_option);
  // All that -r and -R name.
  NamedKeys public_keys(const KeyList& list);
  // Whether a file read so far has a key that could not be used.
  bool has_passed_over() const { return has_passed_over_; }

  // The file of keys or recipients that was modified last, among those read so far.
  struct NewestFile {
    std::string name;
    std::pair<time_t, long> mtime;
  };
  const std::optional<NewestFile>& newest_file() const { return newest_file_; }

 private:
  struct Locked {
    keys::KeyFile file;
    std::optional<Keys> keys{};  // once it is unlocked
  };
  // What one file or variable holds.
  struct Secrets {
    Keys open;
    std::vector<Locked> locked;
  };

  keys::KeyFile read(const std::string& path);
  NamedKeys parse(const keys::KeyFile& file, keys::Wanted wanted,
                  std::vector<keys::KeyFile>* locked = nullptr);
  Secrets parse_secrets(const keys::KeyFile& file);
  Secrets& secret_file(const std::string& path);
  std::vector<Secrets*> secrets_of(const KeyList& list);
  void add_to(format::Keyring& keyring, Secrets& secrets);
  Keys unlock_all(Secrets& secrets);
  const Keys& keys_of(Locked& locked);
  keys::KeyFile unlock(keys::KeyFile file);
  SecretBytes decrypt_key_file(const keys::KeyFile& locked);
  SecretBytes passphrase_for(const keys::KeyFile& locked);

  const CommandLine& command_;
  const KeyOptions& options_;
  KeySources sources_;
  PassphraseSource passphrase_;
  std::shared_ptr<format::Plugins> plugins_;
  bool has_unlocked_ = false;
  bool has_passed_over_ = false;
  std::map<std::string, Secrets> secret_files_;
  std::map<std::string, Secrets> variables_;
  std::map<std::string, NamedKeys> public_files_;
  std::optional<NewestFile> newest_file_;
};

}  // namespace gcmcrypt::cmd

#include "cmd/keys/unlocker.h"

#include "cmd/keys/prompt.h"
#include "format/gcm/whole_file.h"

namespace gcmcrypt::cmd {

Unlocker::Unlocker(CommandLine& command, KeySources& sources)
    : sources_(sources), passphrase_(command, sources) {
  command.flag("--allow-costly-kdf", allow_costly_kdf_, "try a passphrase whatever its Argon2 cost");
}

keys::SecretKeys Unlocker::read_keys(const std::string& path) {
  keys::KeyFile file = sources_.read(path);
  const bool locked = file.is_locked();
  if (locked) file.content = unlock(file);
  keys::SecretKeys keys = keys::parse_secret_keys(file);
  if (!locked) warn_if_exposed(file);
  has_unlocked_ |= locked;
  return keys;
}

SecretBytes Unlocker::unlock(const keys::KeyFile& locked) try {
  io::MemorySource source(locked.content, locked.name);
  format::Reader reader(source);
  if (reader.header().find(format::SlotType::kPassphrase) == nullptr) {
    throw Error(Failure::kUsage,
                locked.name + ": this is an encrypted file with no passphrase, not a key file",
                "-k takes the file that `gcmcrypt keygen` wrote");
  }

  std::optional<keys::Passphrase> typed;
  format::Keyring keyring;
  keyring.allow_costly_kdf = allow_costly_kdf_;
  keyring.passphrase = [&]() -> keys::Passphrase& {
    if (passphrase_.given() && !passphrase_.prompts()) return passphrase_.get(Ask::kOnce);
    return typed.emplace(prompt_for_secret("Passphrase for the key file " + locked.name + ": "), "terminal");
  };
  io::MemorySink content;
  format::decrypt(format::UnlockedFile(reader, keyring), content, 1);
  return std::move(content.content);
} catch (const Error& error) {
  // Failure::kDamaged would blame the data.
  if (error.failure() == Failure::kDamaged)
    throw Error(Failure::kUsage, error.what(), "this key file is damaged");
  throw;
}

}  // namespace gcmcrypt::cmd

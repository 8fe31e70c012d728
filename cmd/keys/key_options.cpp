#include "cmd/keys/key_options.h"

#include "cmd/console.h"
#include "keys/key_text.h"

namespace gcmcrypt::cmd {
namespace {

template <class Key>
void add_once(std::vector<Key>& keys, const Key& key) {
  // Past the limit the run is refused anyway, and the search would grow slow.
  if (keys.size() > format::kMaxSlots || std::ranges::find(keys, key) == keys.end()) keys.push_back(key);
}

}  // namespace

KeyList::KeyList(CommandLine& command, const std::string& prefix)
    : recipient_option("--" + prefix + "recipient") {
  const auto names = [&](const char* letter, const char* name) {
    return (prefix.empty() ? std::string(letter) + ",--" : "--" + prefix) + name;
  };
  command.group(prefix.empty() ? "Keys (they mix freely)" : "New keys (the whole new set)");
  command.repeatable(names("-k", "key"), "FILE", key_files, "a file of secret or shared keys; repeatable");
  command.repeatable(names("-r", "recipient"), "PUBLIC", recipients,
                     "a public key to encrypt to; repeatable");
  command.repeatable(names("-R", "recipients-file"), "FILE", recipient_files,
                     "a file of public keys; repeatable");
}

format::Audience KeyList::audience(Unlocker& unlocker, KeySources& sources) const {
  format::Audience audience;
  for (const std::string& path : key_files) {
    const keys::SecretKeys found = unlocker.read_keys(path);
    for (const keys::SharedKey& key : found.shared) add_once(audience.shared, key);
    for (const keys::SecretKey& key : found.secret) add_once(audience.recipients, key.public_key());
  }
  for (const std::string& text : recipients) {
    add_once(audience.recipients, keys::parse_public_key(text, recipient_option));
  }
  for (const std::string& path : recipient_files) {
    const keys::KeyFile file = sources.read(path);
    const std::vector<keys::NamedKey> found = keys::parse_public_keys(file);
    if (found.empty()) throw Error(Failure::kUsage, file.name + ": there is no public key in this file");
    for (const keys::NamedKey& named : found) add_once(audience.recipients, named.key);
  }
  return audience;
}

KeyOptions::KeyOptions(CommandLine& command)
    : command_(command), list_(command, ""), unlocker_(command, sources_) {}

format::Audience KeyOptions::audience(keys::Argon2Cost cost) {
  if (!given()) throw command_.usage_error("no key given: use -k, -r, -R or a passphrase option");
  format::Audience audience = list_.audience(unlocker_, sources_);
  PassphraseOption& passphrase = unlocker_.passphrase();
  if (!passphrase.given()) return audience;
  // As a slot, a key's passphrase would open the data without the key.
  if (unlocker_.has_unlocked()) {
    inform("the passphrase unlocked the key file; it will not open the output by itself");
  } else {
    audience.passphrase.emplace(passphrase.get(Ask::kTwice), cost);
  }
  return audience;
}

format::Keyring KeyOptions::keyring() {
  PassphraseOption& passphrase = unlocker_.passphrase();
  // Beside a secret, public keys are passed over, so that one set of options serves both ways.
  if (!passphrase.given() && list_.key_files.empty() && !list_.empty()) {
    throw Error(Failure::kUsage, "a public key cannot open a file: -r and -R are for encrypting",
                "give the secret key's file with -k");
  }
  format::Keyring keyring;
  keyring.allow_costly_kdf = unlocker_.allows_costly_kdf();
  for (const std::string& path : list_.key_files) {
    const keys::SecretKeys found = unlocker_.read_keys(path);
    for (const keys::SharedKey& key : found.shared) keyring.shared.push_back(key);
    for (const keys::SecretKey& key : found.secret) keyring.secret.push_back(key);
  }
  if (passphrase.given() || list_.empty()) {
    keyring.passphrase = [&passphrase]() -> keys::Passphrase& { return passphrase.get(Ask::kOnce); };
    // Read now: its file must be known before any output is chosen.
    if (!passphrase.prompts()) keyring.passphrase();
  }
  return keyring;
}

format::UnlockedFile KeyOptions::unlock(format::Reader& reader, const format::Keyring& keyring) {
  if (given() || reader.header().find(format::SlotType::kPassphrase) != nullptr) return {reader, keyring};
  throw Error(Failure::kUsage,
              reader.records().name() + ": no key given, and it has no passphrase to ask for",
              "give a secret or shared key's file with -k");
}

}  // namespace gcmcrypt::cmd

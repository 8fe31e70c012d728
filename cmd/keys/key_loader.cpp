#include "cmd/keys/key_loader.h"

#include "cmd/console.h"
#include "cmd/keys/prompt.h"
#include "cmd/process/environment.h"
#include "format/gcm/whole_file.h"
#include "keys/key_text.h"

namespace gcmcrypt::cmd {
namespace {

template <class Key>
void add_once(std::vector<Key>& keys, const Key& key) {
  // Past the limit the run is refused anyway, and the search would grow slow.
  if (keys.size() > format::kMaxSlots || std::ranges::find(keys, key) == keys.end()) keys.push_back(key);
}

}  // namespace

KeyLoader::KeyLoader(const CommandLine& command, const KeyOptions& options)
    : command_(command), options_(options), passphrase_(command, options.passphrase, sources_) {
  for (const std::string& name : options.list.key_variables) withhold_key_variable(name);
}

keys::SecretKeys KeyLoader::read_keys(const std::string& path) { return parse(sources_.read(path)); }

keys::SecretKeys KeyLoader::read_keys(const KeyList& list) {
  keys::SecretKeys all;
  const auto add = [&](const keys::SecretKeys& found) {
    all.shared.insert(all.shared.end(), found.shared.begin(), found.shared.end());
    all.secret.insert(all.secret.end(), found.secret.begin(), found.secret.end());
  };
  for (const std::string& path : list.key_files) add(read_keys(path));
  for (const std::string& path : list.identity_files) add(read_keys(path));
  for (const std::string& name : list.key_variables)
    add(parse(read_key_variable(name, list.prefix + "key-env")));
  return all;
}

keys::SecretKeys KeyLoader::parse(keys::KeyFile file) {
  const bool locked = file.is_locked();
  if (locked) file.content = unlock(file);
  keys::SecretKeys keys = keys::parse_secret_keys(file);
  if (!locked) warn_if_exposed(file);
  has_unlocked_ |= locked;
  return keys;
}

SecretBytes KeyLoader::unlock(const keys::KeyFile& locked) try {
  io::MemorySource source(locked.content, locked.name);
  format::Reader reader(source);
  if (reader.header().find(format::SlotType::kPassphrase) == nullptr) {
    throw Error(Failure::kUsage,
                locked.name + ": this is an encrypted file with no passphrase, not a key file",
                "-k takes the file that `gcmcrypt keygen` wrote");
  }

  std::optional<keys::Passphrase> typed;
  format::Keyring keyring;
  keyring.allow_costly_kdf = options_.allow_costly_kdf;
  keyring.passphrase = [&]() -> keys::Passphrase& {
    if (!options_.passphrase.prompts()) return passphrase_.get(Ask::kOnce);
    return typed.emplace(passphrase_prompt().ask_secret("Passphrase for the key file " + locked.name + ": "),
                         "terminal");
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

format::Audience load_audience(KeyLoader& loader, const KeyList& list) {
  format::Audience audience;
  const keys::SecretKeys secrets = loader.read_keys(list);
  for (const keys::SharedKey& key : secrets.shared) add_once(audience.shared, key);
  for (const keys::SecretKey& key : secrets.secret) add_once(audience.recipients, key.public_key());
  for (const std::string& text : list.recipients) {
    add_once(audience.recipients, keys::parse_public_key(text, list.prefix + "recipient"));
  }
  for (const std::string& path : list.recipient_files) {
    const keys::KeyFile file = loader.sources().read(path);
    const std::vector<keys::NamedKey> found = keys::parse_public_keys(file);
    if (found.empty()) throw Error(Failure::kUsage, file.name + ": there is no public key in this file");
    for (const keys::NamedKey& named : found) add_once(audience.recipients, named.key);
  }
  return audience;
}

format::Audience load_audience(KeyLoader& loader, keys::Argon2Cost cost) {
  const KeyOptions& options = loader.options();
  if (!options.given())
    throw loader.command().usage_error("no key given: use -k, -r, -R or a passphrase option");
  format::Audience audience = load_audience(loader, options.list);
  if (!options.passphrase.given()) return audience;
  // As a slot, a key's passphrase would open the data without the key.
  if (loader.has_unlocked()) {
    inform("the passphrase unlocked the key file; it will not open the output by itself");
  } else {
    audience.passphrase.emplace(loader.passphrase().get(Ask::kTwice), cost);
  }
  return audience;
}

format::Keyring load_keyring(KeyLoader& loader) {
  const KeyOptions& options = loader.options();
  // Beside a secret, public keys are passed over, so that one set of options serves both ways.
  if (!options.passphrase.given() && !options.list.has_secrets() && options.list.has_public_keys()) {
    throw Error(Failure::kUsage, "a public key cannot open a file: -r and -R are for encrypting",
                "give the secret key's file with -k");
  }
  format::Keyring keyring;
  keyring.allow_costly_kdf = options.allow_costly_kdf;
  keys::SecretKeys secrets = loader.read_keys(options.list);
  keyring.shared = std::move(secrets.shared);
  keyring.secret = std::move(secrets.secret);
  if (options.passphrase.given() || options.list.empty()) {
    keyring.passphrase = [&loader]() -> keys::Passphrase& { return loader.passphrase().get(Ask::kOnce); };
    // Read now: its file must be known before any output is chosen.
    if (!options.passphrase.prompts()) keyring.passphrase();
  }
  return keyring;
}

format::UnlockedFile unlock(format::Reader& reader, const format::Keyring& keyring,
                            const KeyOptions& options) {
  if (options.given() || reader.header().find(format::SlotType::kPassphrase) != nullptr)
    return {reader, keyring};
  throw Error(Failure::kUsage,
              reader.records().name() + ": no key given, and it has no passphrase to ask for",
              "give a secret or shared key's file with -k");
}

}  // namespace gcmcrypt::cmd

#include "cmd/keys/key_loader.h"

#include <unistd.h>

#include "base/text.h"
#include "cmd/console.h"
#include "cmd/keys/plugins.h"
#include "cmd/keys/prompt.h"
#include "cmd/keys/ssh_unlock.h"
#include "cmd/process/environment.h"
#include "format/gcm/whole_file.h"

namespace gcmcrypt::cmd {
namespace {

keys::AnyKey parse_argument(const std::string& text, const std::string& option,
                            const std::string& file_option) try {
  return keys::parse_recipient(text, option);
} catch (const Error&) {
  if (access(text.c_str(), F_OK) != 0) throw;
  throw Error(Failure::kUsage, option + ": " + printable(text) + " is a file, not a key",
              "give a file of public keys with " + file_option);
}

template <class List>
void extend(List& all, const List& more) {
  all.insert(all.end(), more.begin(), more.end());
}

}  // namespace

KeyLoader::KeyLoader(const CommandLine& command, const KeyOptions& options)
    : command_(command),
      options_(options),
      passphrase_(command, options.passphrase, sources_),
      plugins_(installed_plugins()) {
  for (const std::string& name : options.list.key_variables) withhold_key_variable(name);
}

keys::KeyFile KeyLoader::read(const std::string& path) {
  keys::KeyFile file = sources_.read(path);
  if (S_ISREG(file.status.st_mode) && (!newest_file_ || newest_file_->mtime < mtime_of(file.status))) {
    newest_file_ = {file.name, mtime_of(file.status)};
  }
  return file;
}

keys::SecretKeys KeyLoader::tunnel_keys(const KeyList& list) {
  Words paths = list.key_files;
  extend(paths, list.identity_files);
  if (paths.size() + list.key_variables.size() != 1) {
    throw command_.usage_error("give -k, -i or --key-env only once");
  }
  const keys::KeyFile file = unlock(paths.empty() ? read_key_variable(list.key_variables.front(), "--key-env")
                                                  : read(paths.front()));
  Words warnings;
  keys::SecretKeys found = keys::parse_secret_keys(file, &warnings);
  for (const std::string& warning : warnings) warn(warning);
  warn_if_exposed(file);
  return found;
}

NamedKeys KeyLoader::parse(const keys::KeyFile& file, keys::Wanted wanted,
                           std::vector<keys::KeyFile>* locked) {
  keys::ParsedKeys parsed = keys::parse_keys(file, wanted, locked);
  for (const std::string& warning : parsed.warnings) warn(warning);
  // Even with -q, since someone will be unable to read the outputs.
  for (const std::string& line : parsed.passed_over)
    wanted == keys::Wanted::kPublic ? write_message("gcmcrypt: warning: " + line) : warn(line);
  has_passed_over_ |= !parsed.passed_over.empty();
  return std::move(parsed.entries);
}

KeyLoader::Secrets KeyLoader::parse_secrets(const keys::KeyFile& file) {
  if (file.is_locked()) return {{}, {Locked{file}}};
  Secrets secrets;
  std::vector<keys::KeyFile> locked;
  for (auto& entry : parse(file, keys::Wanted::kSecret, &locked))
    secrets.open.push_back(std::move(entry.key));
  for (keys::KeyFile& each : locked) secrets.locked.push_back({std::move(each)});
  if (!secrets.open.empty()) warn_if_exposed(file);
  return secrets;
}

KeyLoader::Secrets& KeyLoader::secret_file(const std::string& path) {
  if (!secret_files_.contains(path)) secret_files_.emplace(path, parse_secrets(read(path)));
  return secret_files_.at(path);
}

std::vector<KeyLoader::Secrets*> KeyLoader::secrets_of(const KeyList& list) {
  std::vector<Secrets*> all;
  for (const Words* paths : {&list.key_files, &list.identity_files}) {
    for (const std::string& path : *paths) all.push_back(&secret_file(path));
  }
  for (const std::string& name : list.key_variables) {
    if (!variables_.contains(name))
      variables_.emplace(name, parse_secrets(read_key_variable(name, list.prefix + "key-env")));
    all.push_back(&variables_.at(name));
  }
  return all;
}

const Keys& KeyLoader::keys_of(Locked& locked) {
  if (!locked.keys) {
    Secrets within = parse_secrets(unlock(locked.file));
    locked.keys = unlock_all(within);
  }
  return *locked.keys;
}

Keys KeyLoader::unlock_all(Secrets& secrets) {
  Keys all = secrets.open;
  for (Locked& locked : secrets.locked) extend(all, keys_of(locked));
  return all;
}

Keys KeyLoader::secret_keys(const KeyList& list) {
  Keys all;
  for (Secrets* secrets : secrets_of(list)) extend(all, unlock_all(*secrets));
  return all;
}

void KeyLoader::add_to(format::Keyring& keyring, Secrets& secrets) {
  for (const keys::AnyKey& key : secrets.open) keyring.add(key);
  for (Locked& locked : secrets.locked) {
    for (const keys::AnyKey& key : locked.keys.value_or(Keys())) keyring.add(key);
    if (!locked.keys) keyring.add_locked([this, &locked] { return keys_of(locked); });
  }
}

void KeyLoader::add_to(format::Keyring& keyring, const KeyList& list) {
  const std::vector<Secrets*> all = secrets_of(list);
  // A sole key is unlocked at once, so that a wrong passphrase is one error and not one for each file.
  if (all.size() == 1 && all[0]->open.empty() && all[0]->locked.size() == 1) unlock_all(*all[0]);
  for (Secrets* secrets : all) add_to(keyring, *secrets);
}

NamedKeys KeyLoader::public_keys(const Words& texts, const std::string& option, const Words& files,
                                 const std::string& file_option) {
  NamedKeys all;
  for (const std::string& text : texts) all.push_back({parse_argument(text, option, file_option), {}});
  for (const std::string& path : files) {
    if (!public_files_.contains(path)) {
      const keys::KeyFile file = read(path);
      NamedKeys found = parse(file, keys::Wanted::kPublic);
      if (found.empty()) throw Error(Failure::kUsage, file.name + ": there is no public key in this file");
      public_files_.emplace(path, std::move(found));
    }
    extend(all, public_files_.at(path));
  }
  return all;
}

NamedKeys KeyLoader::public_keys(const KeyList& list) {
  return public_keys(list.recipients, list.prefix + "recipient", list.recipient_files,
                     list.prefix == "--" ? "-R" : list.prefix + "recipients-file");
}

keys::KeyFile KeyLoader::unlock(keys::KeyFile file) {
  const bool is_ours = file.is_locked();
  if (is_ours) file.content = decrypt_key_file(file);
  const bool is_ssh = keys::classify(file.content).form == keys::KeyFileForm::kLockedSsh;
  if (is_ssh) file.content = unlock_ssh_key(file, passphrase_for(file));
  if (is_ours || is_ssh) {
    has_unlocked_ = true;
    file.status = {};  // this content is in no file that others could read
  }
  return file;
}

SecretBytes KeyLoader::passphrase_for(const keys::KeyFile& locked) {
  if (!options_.passphrase.prompts()) return passphrase_.text();
  return passphrase_prompt().ask_secret("Passphrase for the key file " + locked.name + ": ");
}

SecretBytes KeyLoader::decrypt_key_file(const keys::KeyFile& locked) try {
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
    return typed.emplace(passphrase_for(locked), "terminal");
  };
  io::MemorySink content;
  format::decrypt(format::UnlockedFile(reader, keyring), content, 1);
  return std::move(content.content);
} catch (const Error& error) {
  // Failure::kDamaged would tell a script that the data is damaged, when it is the key file.
  if (error.failure() != Failure::kDamaged) throw;
  throw Error(Failure::kUsage, error.what(), "this key file is damaged");
}

}  // namespace gcmcrypt::cmd

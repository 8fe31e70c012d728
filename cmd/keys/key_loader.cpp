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

NamedKeys parse(const keys::KeyFile& file, keys::Wanted wanted) {
  keys::ParsedKeys parsed = keys::parse_keys(file, wanted);
  for (const std::string& warning : parsed.warnings) warn(warning);
  return std::move(parsed.entries);
}

Keys parse_secrets(const keys::KeyFile& file) {
  Keys found;
  for (auto& entry : parse(file, keys::Wanted::kSecret)) found.push_back(std::move(entry.key));
  warn_if_exposed(file);
  return found;
}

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

const Keys& KeyLoader::secret_keys(const std::string& path) {
  if (!secret_files_.contains(path)) secret_files_.emplace(path, parse_secrets(unlock(read(path))));
  return secret_files_.at(path);
}

const Keys& KeyLoader::variable_keys(const std::string& name, const std::string& option) {
  if (!variables_.contains(name))
    variables_.emplace(name, parse_secrets(unlock(read_key_variable(name, option))));
  return variables_.at(name);
}

Keys KeyLoader::secret_keys(const KeyList& list) {
  Keys all;
  for (const std::string& path : list.key_files) extend(all, secret_keys(path));
  for (const std::string& path : list.identity_files) extend(all, secret_keys(path));
  for (const std::string& name : list.key_variables)
    extend(all, variable_keys(name, list.prefix + "key-env"));
  return all;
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
  // Failure::kDamaged would blame the data.
  if (error.failure() != Failure::kDamaged) throw;
  throw Error(Failure::kUsage, error.what(), "this key file is damaged");
}

}  // namespace gcmcrypt::cmd

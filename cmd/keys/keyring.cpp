#include "cmd/keys/keyring.h"

#include <filesystem>

#include "app/duration.h"
#include "base/text.h"
#include "cmd/console.h"
#include "cmd/process/environment.h"

namespace gcmcrypt::cmd {
namespace {

std::chrono::seconds parse_max_age(const std::string& text, const CommandLine& command) {
  const auto age = parse_duration(text);
  if (!age || age->count() == 0)
    throw command.usage_error("--max-age takes a duration of up to 3650d, such as 26h or 7d");
  return std::chrono::ceil<std::chrono::seconds>(*age);
}

std::optional<format::SenderPolicy> load_sender_policy(KeyLoader& loader) {
  const TrustOptions& trust = loader.options().trust;
  if (!trust.names_senders() && (trust.max_age || trust.all_readers)) {
    throw loader.command().usage_error("--max-age and --trust-readers need --from or --from-file");
  }
  if (!trust.names_senders() && !trust.unsigned_files) return std::nullopt;

  format::SenderPolicy policy;
  policy.trusts_all_readers = trust.all_readers;
  policy.admits_unsigned = trust.unsigned_files;
  if (trust.max_age) policy.max_age = parse_max_age(*trust.max_age, loader.command());
  for (const auto& entry : loader.public_keys(trust.senders, "--from", trust.sender_files, "--from-file")) {
    policy.add_sender(entry.key);
  }
  for (const auto& entry : loader.public_keys(loader.options().list)) policy.trust_reader(entry.key);
  return policy;
}

// Empty if the user has no home. As the XDG specification says, a relative path does not count.
std::string key_folder() {
  for (const auto& [variable, rest] : {std::pair{"XDG_CONFIG_HOME", ""}, {"HOME", "/.config"}}) {
    const std::string start = variable_or(variable);
    if (start.starts_with('/')) return start + rest + "/gcmcrypt/keys";
  }
  return {};
}

// The user did not name these files, so one that cannot be used does not keep the others from working.
void add_key_folder(KeyLoader& loader, format::Keyring& keyring) {
  const std::string folder = key_folder();
  std::set<std::filesystem::path> paths;
  std::error_code failure;
  for (const auto& entry : std::filesystem::directory_iterator(folder, failure)) paths.insert(entry.path());
  if (failure && failure != std::errc::no_such_file_or_directory && failure != std::errc::not_a_directory)
    warn(printable(folder) + ": cannot read this folder of keys: " + failure.message());

  for (const std::filesystem::path& path : paths) {
    if (path.filename().string().starts_with('.') || std::filesystem::is_directory(path, failure) ||
        std::filesystem::is_other(path, failure)) {
      continue;
    }
    try {
      loader.add_to(keyring, path);
    } catch (const Error& error) {
      if (error.reason() != Reason::kPublicForSecret)
        warn(std::string(error.what()) + "; this file is passed over");
    }
  }
  keyring.description = "the keys in " + printable(folder);
}

}  // namespace

format::Keyring load_keyring(KeyLoader& loader, KeyFolder folder) {
  const KeyOptions& options = loader.options();
  const bool has_secret = options.passphrase.given() || options.list.has_secrets();
  format::Keyring keyring(loader.plugins());
  if (!has_secret && folder == KeyFolder::kUse) add_key_folder(loader, keyring);
  // Public keys are allowed beside a secret, so that the same options can encrypt and decrypt.
  if (!has_secret && !keyring.has_keys() && options.list.has_public_keys()) {
    throw Error(Failure::kUsage, "a public key cannot open a file: -r and -R are for encrypting",
                "give the secret key's file with -k");
  }
  keyring.allow_costly_kdf = options.allow_costly_kdf;
  keyring.senders = load_sender_policy(loader);
  loader.add_to(keyring, options.list);
  if (options.passphrase.given() || !has_secret) {
    keyring.passphrase = [&loader]() -> keys::Passphrase& { return loader.passphrase().get(Ask::kOnce); };
    // Read now: its file must be known before any output is chosen.
    if (!options.passphrase.prompts()) keyring.passphrase();
  }
  return keyring;
}

format::UnlockedFile unlock(format::Reader& reader, const format::Keyring& keyring, const KeyOptions& options,
                            format::Commitment commitment) {
  if (options.given() || keyring.has_keys() || reader.header().find(format::SlotType::kPassphrase) != nullptr)
    return {reader, keyring, commitment};
  throw Error(Failure::kUsage,
              reader.records().name() + ": no key given, and it has no passphrase to ask for",
              "give a secret or shared key's file with -k" +
                  (key_folder().empty() ? "" : ", or keep it in " + printable(key_folder())));
}

}  // namespace gcmcrypt::cmd

#include "cmd/keys/keyring.h"

#include "app/duration.h"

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

}  // namespace

format::Keyring load_keyring(KeyLoader& loader) {
  const KeyOptions& options = loader.options();
  // Beside a secret, public keys do no harm, so that one set of options serves both ways.
  if (!options.passphrase.given() && !options.list.has_secrets() && options.list.has_public_keys()) {
    throw Error(Failure::kUsage, "a public key cannot open a file: -r and -R are for encrypting",
                "give the secret key's file with -k");
  }
  format::Keyring keyring(loader.plugins());
  keyring.allow_costly_kdf = options.allow_costly_kdf;
  keyring.senders = load_sender_policy(loader);
  for (const keys::AnyKey& key : loader.secret_keys(options.list)) keyring.add(key);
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

#include "cmd/keys/key_options.h"

#include "cmd/console.h"
#include "cmd/numbers.h"

namespace gcmcrypt::cmd {

void add_passphrase_options(CommandLine& command, PassphraseOptions& options) {
  const std::string& name = options.name;
  command.flag((options.is_new() ? "" : "-p,") + name, options.prompt,
               "ask for a passphrase on the terminal");
  command.option(name + "-file", "FILE", options.file, "take it from the first line of FILE");
  command.option(name + "-env", "NAME", options.variable, "take it from an environment variable");
  command.option(name + "-fd", "N", options.descriptor, "take it from the first line of descriptor N");
}

void add_unlocking_options(CommandLine& command, KeyOptions& options) {
  add_passphrase_options(command, options.passphrase);
  command.flag("--allow-costly-kdf", options.allow_costly_kdf, "try a passphrase whatever its Argon2 cost");
}

void add_secret_key_options(CommandLine& command, KeyOptions& options) {
  KeyList& list = options.list;
  command.group("Keys (they mix freely)");
  command.repeatable("-k,--key", "FILE", list.key_files, "a file of secret or shared keys; repeatable");
  command.repeatable("-i,--identity", "FILE", list.identity_files, "the same as -k");
  command.repeatable("--key-env", "NAME", list.key_variables, "the same from an environment variable");
  add_unlocking_options(command, options);
}

void add_public_key_options(CommandLine& command, KeyList& list, const std::string& purpose) {
  command.repeatable("-r,--recipient", "PUBLIC", list.recipients, "a public key " + purpose + "; repeatable");
  command.repeatable("-R,--recipients-file", "FILE", list.recipient_files,
                     "a file of public keys " + purpose + "; repeatable");
}

void add_new_key_options(CommandLine& command, NewKeyOptions& options) {
  KeyList& list = options.list;
  command.group("New keys (the whole new set)");
  command.repeatable("--new-key", "FILE", list.key_files, "a file of secret or shared keys; repeatable");
  command.repeatable("--new-key-env", "NAME", list.key_variables, "the same from an environment variable");
  command.repeatable("--new-recipient", "PUBLIC", list.recipients, "a public key to encrypt to; repeatable");
  command.repeatable("--new-recipients-file", "FILE", list.recipient_files,
                     "a file of public keys; repeatable");
  add_passphrase_options(command, options.passphrase);
}

void add_cost_options(CommandLine& command, CostOptions& options) {
  command.option("--kdf-memory", "SIZE", options.memory, "Argon2 memory for a new passphrase (256M)");
  command.option("--kdf-passes", "N", options.passes, "Argon2 passes for a new passphrase (3)");
}

void add_writing_options(CommandLine& command, WritingOptions& options) {
  add_cost_options(command, options.cost);
  command.flag("--hide-recipients", options.hide_recipients, "do not tell readers who else can read it");
}

void add_trust_options(CommandLine& command, TrustOptions& options) {
  command.group("Senders");
  command.repeatable("--from", "PUBLIC", options.senders, "accept only files from this sender; repeatable");
  command.repeatable("--from-file", "FILE", options.sender_files, "a file of such senders; repeatable");
  command.option("--max-age", "DURATION", options.max_age, "and none older than this, as in 26h");
  command.flag("--trust-readers", options.all_readers,
               "trust all its other readers, not only those of -r and -R");
}

void add_reading_options(CommandLine& command, KeyOptions& options) {
  add_secret_key_options(command, options);
  add_trust_options(command, options.trust);
  add_public_key_options(command, options.list, "to trust as a reader");
}

void add_sender_option(CommandLine& command, KeyOptions& options) {
  command.option("--sender", "FILE", options.sender, "the secret key that vouches for the file");
}

void add_vouching_options(CommandLine& command, KeyOptions& options) {
  add_sender_option(command, options);
  command.flag("--trust-unsigned", options.trust.unsigned_files,
               "let --sender vouch for a file that has no sender");
}

keys::Argon2Cost parse_cost(const CostOptions& options) {
  keys::Argon2Cost cost;
  if (options.passes) {
    cost.passes = static_cast<uint32_t>(parse_count(*options.passes, "--kdf-passes", 1, UINT32_MAX));
  }
  if (options.memory) {
    const uint64_t kib = parse_size(*options.memory, "--kdf-memory") / kKiB;
    cost.memory_kib = kib <= UINT32_MAX ? static_cast<uint32_t>(kib) : 0;
    if (!cost.is_valid()) {
      throw Error(Failure::kUsage, "--kdf-memory must be at least 8K and under 4T",
                  "give a unit, as in 256M");
    }
  }
  if (cost.is_costly()) warn("at this Argon2 cost, readers will need --allow-costly-kdf");
  return cost;
}

}  // namespace gcmcrypt::cmd

#include "base/text.h"
#include "cmd/batch/batch.h"
#include "cmd/batch/flags.h"
#include "cmd/commands/subcommands.h"
#include "cmd/console.h"
#include "cmd/keys/key_loader.h"
#include "cmd/process/environment.h"
#include "format/gcm/whole_file.h"
#include "keys/key_text.h"

namespace gcmcrypt::cmd {
namespace {

constexpr const char* kDetails = R"(
Each file is encrypted again under a new file key and replaced atomically; no plaintext touches
the disk. A listed recipient who is not among the new keys must be named with --drop.
Copies made earlier stay readable with the old keys.

Examples:
  gcmcrypt rekey -k my.key --new-recipients-file team.pub --drop gcm1... --recursive /backup
  gcmcrypt rekey -p --new-passphrase notes.txt.gcm
)";

using PublicKeys = std::vector<keys::PublicKey>;

bool contains(const PublicKeys& keys, const keys::PublicKey& key) {
  return std::ranges::find(keys, key) != keys.end();
}

struct Rekeyer {
  void refuse_unnamed_losses(const format::UnlockedFile& file, const PublicKeys& listed) const {
    std::string losers;
    for (const keys::PublicKey& key : listed) {
      if (key == file.opened_by() || contains(audience.recipients, key) || contains(dropped, key)) continue;
      losers += (losers.empty() ? "" : ", ") + keys::to_text(key);
    }
    if (losers.empty()) return;
    throw Error(Failure::kUsage, file.records().name() + ": these recipients would lose access: " + losers,
                "keep each with --new-recipient, or name it with --drop");
  }

  // Once a run: hidden recipients, shared keys and passphrases have no names for --drop.
  void warn_of_unnamed_losses(const format::Header& header, const format::UnlockedFile& file,
                              const format::Audience& readers) {
    using format::SlotType;
    const bool hidden = header.find(SlotType::kRecipients) == nullptr;
    const size_t before = header.count(SlotType::kShared) + header.count(SlotType::kPassphrase) +
                          (hidden ? header.count(SlotType::kX25519) : 0);
    const size_t after =
        readers.shared.size() + (readers.passphrase ? 1 : 0) + (hidden ? readers.recipients.size() : 0);
    const size_t own = hidden || !file.opened_by() ? 1 : 0;
    if (before > after + own && !has_warned.exchange(true)) {
      warn(file.records().name() + ": a shared key, passphrase or hidden recipient loses access to it");
    }
  }

  JobResult rekey_file(const Job& job) {
    io::FileSource input(batch.open_input(job, true), batch.meter());
    format::Reader reader(input);
    const format::UnlockedFile file = unlock(reader, keyring, key_options);
    format::Audience readers = audience;
    if (const auto listed = file.recipients()) {
      refuse_unnamed_losses(file, *listed);
    } else {
      readers.hide_recipients = true;
    }
    warn_of_unnamed_losses(reader.header(), file, readers);

    Output output =
        batch.replace_input(job, reader.is_armored() ? Content::kArmor : Content::kCiphertext, input);
    if (batch.is_dry_run()) return JobResult::kDone;
    io::write_armored_if(reader.is_armored(), output.open(), [&](io::Sink& sink) {
      format::reencrypt(file, sink, readers, batch.threads_for(reader.records()).count);
    });
    reader.refuse_text_outside_armor();
    if (input.status().st_nlink > 1)
      output.warn_once_committed(input.name() + ": its other hard links still open with the old keys");
    return output.commit_whole();
  }

  Batch& batch;
  const KeyOptions& key_options;
  const format::Keyring& keyring;
  const format::Audience& audience;
  const PublicKeys& dropped;
  std::atomic<bool> has_warned = false;
};

}  // namespace

Exit rekey(CommandLine& command) {
  command.describe("KEYS NEW-KEYS [OPTION...] FILE...", kDetails);
  KeyOptions key_options;
  add_secret_key_options(command, key_options);
  add_public_key_options(command, key_options.list, "to pass over");
  NewKeyOptions new_keys;
  add_new_key_options(command, new_keys);
  CostOptions cost_options;
  add_cost_options(command, cost_options);
  Words dropped_texts;
  command.repeatable("--drop", "PUBLIC", dropped_texts, "a recipient who is to lose access; repeatable");
  bool hide_recipients = false;
  command.flag("--hide-recipients", hide_recipients, "do not tell readers who else can read it");
  BatchOptions options;
  add_batch_options(command, options);
  const Words operands = command.parse();

  if (operands.empty() || std::ranges::count(operands, "-") != 0)
    throw command.usage_error("rekey needs named files");
  if (!new_keys.given()) {
    throw command.usage_error("no new key given: use --new-key, --new-recipient or another --new- option");
  }
  JobPlan plan = plan_jobs(command, operands, {Naming::Rule::kNoOutput}, options);
  if (key_options.list.has_public_keys())
    warn("-r and -R add no reader here: use --new-recipient or --new-recipients-file");
  const keys::Argon2Cost cost = parse_cost(cost_options);
  KeyLoader keys(command, key_options);
  PassphraseSource new_passphrase(command, new_keys.passphrase, keys.sources());
  for (const std::string& name : new_keys.list.key_variables) withhold_key_variable(name);
  const format::Keyring keyring = load_keyring(keys);
  format::Audience audience = load_audience(keys, new_keys.list);
  audience.hide_recipients = hide_recipients;

  PublicKeys dropped;
  for (const std::string& text : dropped_texts) {
    if (contains(audience.recipients, dropped.emplace_back(keys::parse_public_key(text, "--drop")))) {
      throw Error(Failure::kUsage, keys::to_text(dropped.back()) + " is dropped, yet is among the new keys",
                  "take it out of the new set");
    }
  }
  if (new_keys.passphrase.given()) {
    // People expect to be asked for the old one first.
    if (key_options.passphrase.given() && keyring.shared.empty() && keyring.secret.empty())
      keyring.passphrase();
    audience.passphrase.emplace(new_passphrase.get(Ask::kTwice), cost);
  }

  Batch batch(std::move(plan), options, {}, keys.sources());
  Rekeyer rekeyer{batch, key_options, keyring, audience, dropped};
  return batch.run({"rekey", "rekeyed"}, [&](const Job& job) { return rekeyer.rekey_file(job); });
}

}  // namespace gcmcrypt::cmd

#include "cmd/batch/batch.h"
#include "cmd/batch/flags.h"
#include "cmd/batch/staged_output.h"
#include "cmd/commands/command_options.h"
#include "cmd/commands/subcommands.h"
#include "cmd/console.h"
#include "cmd/keys/audience.h"
#include "cmd/keys/keyring.h"
#include "cmd/process/environment.h"
#include "cmd/readers/rewrite.h"
#include "format/gcm/whole_file.h"

namespace gcmcrypt::cmd {
namespace {

constexpr const char* kRekeyDetails = R"(
Each file is encrypted again under a new file key and replaced atomically; no plaintext touches
the disk. Its readers are the present ones, plus --add and minus --drop. The --new- options name
a whole new set instead: a listed recipient who is not in it must be named with --drop.
Copies made earlier stay readable with the old keys. - is standard input, to standard output.

Examples:
  gcmcrypt rekey -k my.key --add gcm1... secrets.env.gcm
  gcmcrypt rekey -k my.key --new-recipients-file team.pub --drop gcm1... --recursive /backup
  gcmcrypt rekey -p --new-passphrase notes.txt.gcm
  rclone cat s3:db.gcm | gcmcrypt rekey -k my.key --add gcm1... - \
    --to-command 'rclone rcat s3:db.gcm.part && rclone moveto -I s3:db.gcm.part s3:db.gcm'
)";

struct RekeyOptions {
  bool asks_for_change() const {
    return new_keys.given() || !added.empty() || !added_files.empty() || !dropped.empty() || keys.sender ||
           writing.hide_recipients;
  }

  KeyOptions keys;
  NewKeyOptions new_keys;
  WritingOptions writing;
  Words added;
  Words added_files;
  Words dropped;
};

void add_rekey_options(CommandLine& command, RekeyOptions& options) {
  add_reading_options(command, options.keys);
  add_vouching_options(command, options.keys);
  command.group("Changes");
  command.repeatable("--add", "PUBLIC", options.added, "one more reader; repeatable");
  command.repeatable("--add-file", "FILE", options.added_files, "a file of more readers; repeatable");
  command.repeatable("--drop", "WHAT", options.dropped,
                     "a public key, its name in -R, `sender` or `unknown`; repeatable");
  add_new_key_options(command, options.new_keys);
  add_writing_options(command, options.writing);
}

format::Audience load_added(KeyLoader& loader, const RekeyOptions& options) {
  format::Audience audience = load_audience(loader, options.new_keys.list);
  audience.hide_recipients = options.writing.hide_recipients;
  for (const auto& entry : loader.public_keys(options.added, "--add", options.added_files, "--add-file")) {
    audience.add(entry.key);
  }
  return audience;
}

// The secrets among the new keys, which show whether a reader that a file does not name is kept.
format::Keyring load_new_secrets(KeyLoader& loader, const KeyList& list, PassphraseSource& passphrase) {
  format::Keyring keyring(loader.plugins());
  keyring.allow_costly_kdf = loader.options().allow_costly_kdf;
  for (const keys::AnyKey& key : loader.secret_keys(list)) keyring.add(key);
  if (passphrase.options().given()) {
    keyring.passphrase = [&passphrase]() -> keys::Passphrase& { return passphrase.get(Ask::kTwice); };
  }
  return keyring;
}

struct Rekeyer {
  JobResult rekey_file(const Job& job) const {
    io::FileSource input(batch.open_input(job, is_in_place), batch.meter());
    format::Reader reader(input);
    const format::UnlockedFile file = unlock(reader, keyring, options.keys);
    format::Audience readers = options.new_keys.given() ? rewrite.for_new_readers(file, new_secrets)
                                                        : rewrite.for_present_readers(file);
    if (const auto provenance = readers.has_sender() ? file.sender() : std::nullopt)
      readers.sent = provenance->time;

    const bool armor = reader.is_armored();
    const auto write = [&](Output& output) {
      format::reencrypt(file, output.sink(), readers, batch.threads_for(reader.records()).count,
                        {armor, output.min_header_size(nullptr)});
      reader.refuse_text_outside_armor();
      if (is_in_place && input.status().st_nlink > 1)
        output.warn_after_commit(input.name() + ": its other hard links still open with the old keys");
    };
    const Payload payload{encrypted_content(armor), &input};
    if (is_in_place) return batch.rewrite(job, payload, write);
    return write_or_store(batch, store, {.input = job.input, .output = "-"}, payload, {.write = write});
  }

  Batch& batch;
  bool is_in_place;
  CommandSink* store;  // for --to-command
  const RekeyOptions& options;
  const format::Keyring& keyring;
  const format::Keyring& new_secrets;
  Rewrite& rewrite;
};

}  // namespace

Exit rekey(CommandLine& command) {
  command.describe("[KEYS] [NEW-KEYS] [OPTION...] FILE... | -", kRekeyDetails);
  RekeyOptions options;
  add_rekey_options(command, options);
  BatchOptions batch_options;
  add_batch_options(command, batch_options);
  std::optional<std::string> to_command;
  add_to_command_option(command, to_command);
  const Words operands = command.parse();

  if (operands.empty()) throw command.usage_error("rekey needs named files, or - for standard input");
  const bool reads_stdin = std::ranges::count(operands, "-") != 0;
  if (reads_stdin && (operands.size() > 1 || batch_options.recursive))
    throw command.usage_error("- goes with no other file, and not with --recursive");
  if (to_command) check_to_command(command, *to_command, operands, batch_options);
  if (!options.asks_for_change()) {
    throw command.usage_error("no new key given: use --add, --drop, --new-key or another --new- option");
  }
  JobPlan plan = plan_jobs(command, operands, {Naming::Rule::kNoOutput}, batch_options);
  const bool is_in_place = !reads_stdin && !to_command;
  if (is_in_place && !plan.is_many() && !batch_options.dry_run) require_rewritable(operands.front());
  const NewKeyOptions& new_keys = options.new_keys;
  if (new_keys.given() && options.keys.list.has_public_keys() && !options.keys.trust.names_senders() &&
      options.dropped.empty())
    warn("-r and -R add no reader here: use --new-recipient or --new-recipients-file");
  const keys::Argon2Cost cost = parse_cost(options.writing.cost);
  Dropped dropped = parse_dropped(options.dropped);

  for (const std::string& name : new_keys.list.key_variables) withhold_key_variable(name);
  KeyLoader loader(command, options.keys);
  PassphraseSource new_passphrase(command, new_keys.passphrase, loader.sources());
  const auto store = to_command ? CommandSink::to_store(*to_command) : nullptr;
  const format::Keyring keyring = load_keyring(loader);
  format::Audience added = load_added(loader, options);
  if (new_keys.passphrase.given()) {
    // People expect to be asked for the old one first.
    if (options.keys.passphrase.given() && !keyring.has_keys()) keyring.passphrase();
    added.set_passphrase(new_passphrase.get(Ask::kTwice), cost);
  }
  if (new_keys.given()) check_audience(added);
  const format::Keyring new_secrets = load_new_secrets(loader, new_keys.list, new_passphrase);
  Rewrite rewrite(loader, keyring, std::move(added), std::move(dropped));

  Batch batch(std::move(plan), batch_options, {}, loader.sources());
  const Rekeyer rekeyer{batch, is_in_place, store.get(), options, keyring, new_secrets, rewrite};
  const Exit exit = batch.run({"rekey", "rekeyed"}, [&](const Job& job) { return rekeyer.rekey_file(job); });
  if (exit == Exit::kOk) rewrite.warn_of_idle_drops();
  return exit;
}

}  // namespace gcmcrypt::cmd

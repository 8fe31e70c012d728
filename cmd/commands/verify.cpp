#include "base/text.h"
#include "cmd/batch/batch.h"
#include "cmd/batch/flags.h"
#include "cmd/batch/job_list.h"
#include "cmd/commands/subcommands.h"
#include "cmd/keys/keyring.h"
#include "format/gcm/whole_file.h"

namespace gcmcrypt::cmd {
namespace {

constexpr const char* kVerifyDetails = R"(
It reads and authenticates every byte, and exits 0 only if every file would decrypt.
With no keys, it tries those in ~/.config/gcmcrypt/keys, and then asks for the passphrase.

Examples:
  gcmcrypt verify -k my.key db.gcm
  gcmcrypt verify -k my.key --recursive /backup
  gcmcrypt verify -k my.key --from-file host.pub --max-age 26h db.gcm
)";

}  // namespace

Exit verify(CommandLine& command) {
  command.describe("[KEYS] [OPTION...] [FILE...]", kVerifyDetails);
  KeyOptions key_options;
  add_reading_options(command, key_options);
  BatchOptions options;
  add_batch_options(command, options, BatchUse::kVerify);
  JobPlan plan = plan_jobs(command, command.parse(), {Naming::Rule::kNoOutput}, options);
  KeyLoader keys(command, key_options);
  const format::Keyring keyring = load_keyring(keys);

  const std::vector<std::string> empty = empty_trees(plan);
  Batch batch(std::move(plan), options, {}, keys.sources());
  std::atomic<bool> has_found_file = false;
  const Exit exit = batch.run({"verify", "verified"}, [&](const Job& job) {
    io::FileSource input(batch.open_input(job), batch.meter());
    has_found_file = true;
    input.drop_fingerprint();
    format::Reader reader(input);
    io::NullSink nowhere;
    const format::UnlockedFile file = unlock(reader, keyring, key_options);
    format::decrypt(file, nowhere, batch.threads_for(reader.records()).count);
    return JobResult::kDone;
  });
  if (keyring.senders && !has_found_file)
    throw Error(Failure::kSender, "there is no file to verify, so none came from the sender");
  // A backup that is not mounted must not pass, even beside one that is.
  if (exit == Exit::kOk && (!empty.empty() || !has_found_file)) {
    throw Error(keyring.senders ? Failure::kSender : Failure::kSystem,
                "nothing was verified" + (empty.empty() ? "" : " in " + joined(empty, ", ", printable)));
  }
  return exit;
}

}  // namespace gcmcrypt::cmd

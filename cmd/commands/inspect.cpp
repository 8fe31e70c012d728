#include "cmd/batch/batch.h"
#include "cmd/batch/flags.h"
#include "cmd/commands/subcommands.h"
#include "cmd/console.h"
#include "cmd/keys/keyring.h"
#include "cmd/readers/description.h"
#include "format/gcm/range.h"

namespace gcmcrypt::cmd {
namespace {

constexpr const char* kInspectDetails = R"(
It needs no key. With one, it also shows the recipients and the sender, which -R gives their names,
and verifies the last record, so that a cut file fails. Only `gcmcrypt verify` checks every byte.

Examples:
  gcmcrypt inspect db.gcm
  gcmcrypt inspect -k my.key --json --recursive /backup
)";

}  // namespace

Exit inspect(CommandLine& command) {
  command.describe("[KEYS] [OPTION...] [FILE...]", kInspectDetails);
  KeyOptions key_options;
  add_reading_options(command, key_options);
  BatchOptions options;
  add_batch_options(command, options, BatchUse::kInspect);
  bool json = false;
  command.flag("--json", json, "print one JSON object a line");
  JobPlan plan = plan_jobs(command, command.parse(), {Naming::Rule::kNoOutput}, options);
  KeyLoader keys(command, key_options);
  const bool unlocks = key_options.given() || key_options.trust.names_senders();
  const format::Keyring keyring = load_keyring(keys, unlocks ? KeyFolder::kUse : KeyFolder::kIgnore);
  const Names names(keys.public_keys(key_options.list));
  if (!options.threads) options.threads = "1";  // keeps the files in order

  Batch batch(std::move(plan), options, {}, keys.sources());
  return batch.run({"inspect", "inspected"}, [&](const Job& job) {
    io::FileSource input(batch.open_input(job), batch.meter());
    format::Reader reader(input);
    Description file{job.input, reader.header(), reader.is_armored()};
    if (unlocks) {
      const format::UnlockedFile unlocked = unlock(reader, keyring, key_options);
      file.sealed = describe_sealed(unlocked);
      file.data_size = format::verified_size(unlocked);
    } else {
      file.data_size = reader.measure_data();
    }
    print(json ? as_json(file, names) : as_lines(file, names));
    return JobResult::kDone;
  });
}

}  // namespace gcmcrypt::cmd

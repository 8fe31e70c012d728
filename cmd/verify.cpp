#include "cmd/batch.h"
#include "cmd/key_options.h"
#include "cmd/subcommands.h"
#include "file/whole_file.h"

namespace gcmcrypt::cmd {
namespace {

constexpr const char* kDetails = R"(
It reads and authenticates every byte, and exits 0 only if every file would decrypt.

Examples:
  gcmcrypt verify -k my.key db.gcm
  gcmcrypt verify -k my.key --recursive /backup
)";

}  // namespace

Exit verify(Command& command) {
  command.describe("KEYS [OPTION...] [FILE...]", kDetails);
  KeyOptions keys(command);
  BatchOptions options(command);
  JobPlan plan = options.plan(command.parse(), {Naming::Rule::kNoOutput});
  const file::Keyring keyring = keys.keyring();

  Batch batch(std::move(plan), options, {}, keys.sources());
  return batch.run("verified", [&](const Job& job) {
    file::FileSource input(batch.open_input(job), batch.meter());
    file::Reader reader(input);
    file::NullSink nowhere;
    const file::UnlockedFile file = keys.unlock(reader, keyring);
    file::decrypt(file, nowhere, batch.threads_for(reader.records()).count);
    return Outcome::kDone;
  });
}

}  // namespace gcmcrypt::cmd

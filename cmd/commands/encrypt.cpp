#include "cmd/batch/batch.h"
#include "cmd/batch/flags.h"
#include "cmd/commands/command_options.h"
#include "cmd/commands/subcommands.h"
#include "cmd/keys/audience.h"
#include "cmd/process/command_source.h"
#include "cmd/readers/lockout.h"
#include "format/gcm/whole_file.h"

namespace gcmcrypt::cmd {
namespace {

constexpr const char* kEncryptDetails = R"(
FILE becomes FILE.gcm. With no FILE, or -, it encrypts standard input to standard output.

Examples:
  gcmcrypt encrypt -k my.key notes.txt
  echo secret | gcmcrypt encrypt -a -r gcm1...
  gcmcrypt encrypt -R team.pub -o db.gcm --exec -- pg_dump shop
  gcmcrypt encrypt -R team.pub db \
    --to-command 'rclone rcat s3:db.gcm.part && rclone moveto -I s3:db.gcm.part s3:db.gcm'
  gcmcrypt encrypt -k my.key --recursive --update photos --output-dir /backup/photos
)";

struct Encryptor {
  void write(io::Source& input, Output& output) const {
    const auto threads = batch.threads_for(input);
    format::encrypt(input, output.sink(), audience, threads.count, {armor, output.min_header_size(&input)});
  }

  void check_readers(const Destination& destination) const {
    if (destination.replaces_file()) warn_of_fewer_readers(destination.path, audience);
  }

  JobResult encrypt_file(const Job& job) const {
    io::FileSource input(batch.open_input(job), batch.meter());
    Steps steps;
    steps.is_complete = [&](const struct stat&) {
      return skipped.is_up_to_date(job.output, input.size().value_or(0));
    };
    steps.check = [&](const Destination& destination) {
      if (options.remove) refuse_to_remove_key(input, audience, options.force);
      check_readers(destination);
    };
    steps.write = [&](Output& output) {
      if (input.size()) input.peek(1);  // a file that cannot be read fails before anything is written
      write(input, output);
    };
    return write_or_store(batch, store, job, {encrypted_content(armor), &input}, steps);
  }

  JobResult encrypt_command(const Job& job, const Words& words, const ExitStatuses& accepted) const {
    Steps steps;
    steps.check = [&](const Destination& destination) { check_readers(destination); };
    // The command starts only once its output has somewhere to go.
    steps.write = [&](Output& output) {
      CommandSource input(words, accepted, batch.meter());
      write(input, output);
    };
    return write_or_store(batch, store, job, {encrypted_content(armor)}, steps);
  }

  Batch& batch;
  CommandSink* store;  // for --to-command
  const format::Audience& audience;
  SkippedOutputs& skipped;
  const OutputOptions& options;
  bool armor;
};

}  // namespace

Exit encrypt(CommandLine& command) {
  command.describe("KEYS [OPTION...] [FILE... | --exec -- COMMAND...]", kEncryptDetails);
  KeyOptions key_options;
  add_secret_key_options(command, key_options);
  add_public_key_options(command, key_options.list, "to encrypt to");
  add_sender_option(command, key_options);
  WritingOptions writing;
  add_writing_options(command, writing);
  OutputOptions output;
  add_output_options(command, output, OutputUse::kEncrypt);
  std::optional<std::string> to_command;
  add_to_command_option(command, to_command);
  bool armor = false;
  command.flag("-a,--armor", armor, "write text, for mail or a ticket");
  BatchOptions options;
  add_batch_options(command, options);
  bool exec = false;
  command.flag("--exec", exec, "encrypt a command's output; valid only if it succeeds");
  std::optional<std::string> exec_ok;
  command.option("--exec-ok", "CODES", exec_ok, "its exit codes that count as success, such as 0,1 (0)");
  const Words operands = command.parse();

  // Without "--", the command's options would be taken for ours.
  if (exec && (operands.empty() || command.bare_operands() != 0)) {
    throw command.usage_error("--exec needs a command after --, and no FILE");
  }
  if (exec && (options.recursive || output.directory || output.remove)) {
    throw command.usage_error("--exec does not go with --recursive, --output-dir or --remove");
  }
  if (exec_ok && !exec) throw command.usage_error("--exec-ok needs --exec");
  const ExitStatuses accepted = parse_exit_statuses(exec_ok.value_or("0"), "--exec-ok");
  const Words files = exec ? Words{} : operands;
  if (to_command) {
    check_to_command(command, *to_command, files, options, output);
    output.path = "-";
  }
  JobPlan plan = plan_jobs(command, files, {Naming::Rule::kAddSuffix}, options, output);
  KeyLoader keys(command, key_options);
  const auto store = to_command ? CommandSink::to_store(*to_command) : nullptr;
  const format::Audience audience = load_audience(keys, writing);
  if (output.remove) refuse_to_lose_readers(keys);

  Batch batch(std::move(plan), options, output, keys.sources());
  SkippedOutputs skipped(keys, audience);
  const Encryptor encryptor{batch, store.get(), audience, skipped, output, armor};
  return batch.run({"encrypt", "encrypted"}, [&](const Job& job) {
    return exec ? encryptor.encrypt_command(job, operands, accepted) : encryptor.encrypt_file(job);
  });
}

}  // namespace gcmcrypt::cmd

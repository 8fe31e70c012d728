#include "cmd/batch/batch.h"
#include "cmd/batch/flags.h"
#include "cmd/commands/subcommands.h"
#include "cmd/keys/key_loader.h"
#include "cmd/process/command_source.h"
#include "format/gcm/whole_file.h"

namespace gcmcrypt::cmd {
namespace {

constexpr const char* kDetails = R"(
FILE becomes FILE.gcm. With no FILE, or -, it encrypts standard input to standard output.

Examples:
  gcmcrypt encrypt -k my.key notes.txt
  echo secret | gcmcrypt encrypt -a -r gcm1...
  gcmcrypt encrypt -R team.pub -o db.gcm --exec -- pg_dump shop
  gcmcrypt encrypt -k my.key --recursive --update photos --output-dir /backup/photos
)";

bool holds_data_of_size(const std::string& path, uint64_t size) try {
  io::FileSource source(File::open(path));
  return format::Reader(source).measure_data() == size;
} catch (const Error&) {
  return false;
}

// A tree that is encrypted to a public key may hold the only copy of its secret half.
void refuse_to_remove_own_key(io::FileSource& input, const format::Audience& audience) {
  const ByteView start = input.peek(1);
  if (as_text(start).find("-SECRET-KEY-1") == std::string_view::npos) return;
  keys::SecretKeys found;
  try {
    found = keys::parse_secret_keys({input.name(), input.status(), {start.begin(), start.end()}});
  } catch (const Error&) {
    return;
  }
  for (const keys::SecretKey& key : found.secret) {
    if (std::ranges::count(audience.recipients, key.public_key()) == 0) continue;
    throw Error(Failure::kUsage,
                input.name() + ": it holds a key that opens this run's outputs, so it is never removed",
                "keep it outside the files that you encrypt");
  }
}

struct Encryptor {
  Content content() const { return armor ? Content::kArmor : Content::kCiphertext; }

  void write(io::Source& input, io::Sink& out) const {
    const Batch::Threads threads = batch.threads_for(input);
    io::write_armored_if(armor, out,
                         [&](io::Sink& sink) { format::encrypt(input, sink, audience, threads.count); });
  }

  JobResult encrypt_file(const Job& job) const {
    io::FileSource input(batch.open_input(job), batch.meter());
    Output output = batch.examine_output(job, content(), &input);
    if (output.may_skip() && holds_data_of_size(job.output, input.size().value_or(0)))
      return batch.skip(job, input);
    if (removes) refuse_to_remove_own_key(input, audience);
    if (batch.is_dry_run()) return JobResult::kDone;
    write(input, output.open());
    return output.commit_whole();
  }

  JobResult encrypt_command(const Job& job, const Words& words, const ExitStatuses& accepted) const {
    Output output = batch.examine_output(job, content(), nullptr);
    if (batch.is_dry_run()) return JobResult::kDone;
    // The command starts only once its output has somewhere to go.
    io::Sink& out = output.open();
    CommandSource input(words, accepted, batch.meter());
    write(input, out);
    output.commit();
    return JobResult::kDone;
  }

  Batch& batch;
  const format::Audience& audience;
  bool armor;
  bool removes;
};

}  // namespace

Exit encrypt(CommandLine& command) {
  command.describe("KEYS [OPTION...] [FILE... | --exec -- COMMAND...]", kDetails);
  KeyOptions key_options;
  add_secret_key_options(command, key_options);
  add_public_key_options(command, key_options.list, "to encrypt to");
  CostOptions cost_options;
  add_cost_options(command, cost_options);
  bool hide_recipients = false;
  command.flag("--hide-recipients", hide_recipients, "do not tell readers who else can read it");
  OutputOptions output;
  add_output_options(command, output, OutputUse::kEncrypt);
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
  JobPlan plan = plan_jobs(command, exec ? Words{} : operands, {Naming::Rule::kAddSuffix}, options, output);
  KeyLoader keys(command, key_options);
  format::Audience audience = load_audience(keys, parse_cost(cost_options));
  audience.hide_recipients = hide_recipients;

  Batch batch(std::move(plan), options, output, keys.sources());
  const Encryptor encryptor{batch, audience, armor, output.remove};
  return batch.run({"encrypt", "encrypted"}, [&](const Job& job) {
    return exec ? encryptor.encrypt_command(job, operands, accepted) : encryptor.encrypt_file(job);
  });
}

}  // namespace gcmcrypt::cmd

#include "base/text.h"
#include "cmd/batch/batch.h"
#include "cmd/batch/flags.h"
#include "cmd/commands/command_options.h"
#include "cmd/commands/subcommands.h"
#include "cmd/console.h"
#include "cmd/keys/keyring.h"
#include "cmd/numbers.h"
#include "cmd/process/command_sink.h"
#include "cmd/process/dotenv.h"
#include "cmd/process/environment.h"
#include "format/gcm/salvage.h"
#include "format/gcm/whole_file.h"

namespace gcmcrypt::cmd {
namespace {

constexpr const char* kDecryptDetails = R"(
FILE.gcm becomes FILE. With no FILE, or -, it decrypts standard input to standard output.
With no keys, it tries those in ~/.config/gcmcrypt/keys, and then asks for the passphrase.
Armor is detected.
--range and --salvage write to standard output unless an output is named.

Examples:
  gcmcrypt decrypt -k my.key notes.txt.gcm
  gcmcrypt decrypt < photos.tar.gcm | tar x
  gcmcrypt decrypt -k my.key db.gcm --exec -- psql -1 shop
  gcmcrypt decrypt -k my.key secrets.env.gcm --exec-env -- ./deploy
  gcmcrypt decrypt -k my.key --range 250G:1M disk.img.gcm > part
  gcmcrypt decrypt -k my.key --salvage -o rescued damaged.gcm
)";

void write_range(const format::UnlockedFile& file, format::Range range, io::Sink& out) {
  const uint64_t written = format::decrypt_range(file, range, out, variable_or("TMPDIR", "/tmp"));
  const bool has_length = range.length != format::Range().length;
  const uint64_t least_to_end = range.from_end ? range.start : std::min<uint64_t>(range.start, 1);
  if (written >= (has_length ? range.length : least_to_end)) return;
  warn(file.name() + ": --range reaches past the end of the data, so it gave " + counted(written, "byte"));
}

// Returns the error to report once the output is committed, since that is kept whatever is lost.
std::optional<Error> salvage_into(io::Sink& out, const format::UnlockedFile& file) {
  const io::Source& source = file.records();
  uint64_t gaps = 0;
  const format::SalvageEnd end = format::salvage(file, out, [&](const format::Gap& gap) {
    ++gaps;
    const std::string start = std::to_string(gap.start);
    write_message("gcmcrypt: " + source.name() + ": " +
                  (gap.size ? "lost " + std::to_string(*gap.size) + " bytes of data at offset " + start +
                                  "; zeros stand in"
                            : "lost all data from offset " + start + " on; its end does not verify"));
  });
  if (end.damage) return end.damage;
  if (end.has_trailing_bytes) warn(source.name() + ": other bytes follow its last record, and were left out");
  if (gaps == 0) return std::nullopt;
  return source.damaged("damaged: what could be verified was written, with the gaps listed above");
}

bool holds_data_of_size(const io::FileSource& input, uint64_t size) {
  // Measuring armor reads it all, so this uses a second source, and restores their shared position.
  io::FileSource again(File::duplicate(input.file().number(), input.name()));
  const bool matches = format::Reader(again).measure_data() == size;
  again.seek(0);
  return matches;
}

// No environment is larger, and a disk image that is named by mistake must not fill the memory.
class EnvironmentSink : public io::MemorySink {
 public:
  explicit EnvironmentSink(const std::string& name) : name_(name) {}

  void write(ByteView bytes) override {
    if (content.size() + bytes.size() > 8 * kMiB)
      throw Error(Failure::kUsage, name_ + ": it is too large for an environment");
    MemorySink::write(bytes);
  }

 private:
  const std::string& name_;
};

// Removes the command from the operands, and returns it.
Words take_command(const CommandLine& command, const std::string& option, Words& operands) {
  const size_t files = command.bare_operands();
  if (files > 1 || files == operands.size())
    throw command.usage_error(option + " needs a command after --, and at most one FILE before it");
  Words words(operands.begin() + static_cast<ptrdiff_t>(files), operands.end());
  operands.resize(files);
  return words;
}

struct Decryptor {
  JobResult decrypt_file(const Job& job) const {
    io::FileSource input(batch.open_input(job), batch.meter());
    if (!removes) input.drop_fingerprint();
    std::optional<Error> damage;
    Steps steps;
    steps.is_complete = [&](const struct stat& old) {
      if (!holds_data_of_size(input, static_cast<uint64_t>(old.st_size))) return false;
      check_sender(input);
      return true;
    };
    if (batch.is_dry_run()) steps.check = [&](const Destination&) { check_sender(input); };
    steps.write = [&](Output& output) {
      if (!salvage) return decrypt_to(input, output.sink());
      format::Reader reader(input);
      damage = salvage_into(output.sink(),
                            unlock(reader, keyring, key_options, format::Commitment::kMayBeDamaged));
    };
    const JobResult result = batch.write(job, {Content::kPlaintext, &input, range || salvage}, steps);
    if (damage) throw Error(*damage);
    return result;
  }

  // For a skipped file or a dry run, where exit 0 must still mean that --from and --max-age hold.
  void check_sender(io::Source& input) const {
    if (!keyring.senders) return;
    format::Reader reader(input);
    unlock(reader, keyring, key_options);
  }

  void decrypt_to(io::Source& input, io::Sink& out) const {
    format::Reader reader(input);
    const format::UnlockedFile file = unlock(reader, keyring, key_options);
    if (range) return write_range(file, *range, out);
    format::decrypt(file, out, batch.threads_for(reader.records()).count);
    if (removes) reader.refuse_text_outside_armor();
  }

  // What can be read twice is verified before the command starts.
  void feed(const Job& job, CommandSink& consumer) const {
    io::FileSource input(batch.open_input(job));
    input.drop_fingerprint();
    if (input.size()) {
      io::NullSink nowhere;
      decrypt_to(input, nowhere);
      input.seek(0);
    }
    decrypt_to(input, consumer);
    consumer.finish();
  }

  std::vector<SecretBytes> read_variables(const Job& job) const {
    io::FileSource input(batch.open_input(job));
    EnvironmentSink text(input.name());
    decrypt_to(input, text);
    return parse_dotenv(text.content, input.name());
  }

  Batch& batch;
  const KeyOptions& key_options;
  const format::Keyring& keyring;
  std::optional<format::Range> range;
  bool salvage;
  bool removes;
};

}  // namespace

Exit decrypt(CommandLine& command) {
  command.describe("[KEYS] [OPTION...] [FILE... | [FILE] --exec[-env] -- COMMAND...]", kDecryptDetails);
  KeyOptions key_options;
  add_reading_options(command, key_options);
  OutputOptions output;
  add_output_options(command, output, OutputUse::kDecrypt);
  std::optional<std::string> range_text;
  command.option("--range", "START[:LENGTH]", range_text,
                 "only these bytes; a negative START counts from the end");
  bool salvage = false;
  command.flag("--salvage", salvage, "keep what verifies, with zeros for damaged records");
  BatchOptions options;
  add_batch_options(command, options);
  bool exec = false;
  command.flag("--exec", exec, "feed a command, which never sees a part as the whole");
  bool exec_env = false;
  command.flag("--exec-env", exec_env, "become a command, with the NAME=VALUE lines as its variables");
  Words operands = command.parse();

  Words program;
  if (exec_env && (exec || range_text))
    throw command.usage_error("--exec-env does not go with --exec or --range");
  if (exec || exec_env) {
    const std::string option = exec ? "--exec" : "--exec-env";
    program = take_command(command, option, operands);
    if (salvage || options.recursive || options.dry_run)
      throw command.usage_error(option + " does not go with --recursive, --dry-run or --salvage");
    refuse_output_options(command, option, output);
    output.path = "-";
  }
  if (range_text && salvage) throw command.usage_error("give either --range or --salvage");
  if (range_text || salvage) {
    if (output.remove) throw command.usage_error("--remove does not go with --range or --salvage");
    output.defaults_to_stdout = true;
  }
  const auto range = range_text ? std::optional(parse_range(*range_text)) : std::nullopt;
  JobPlan plan = plan_jobs(command, operands, {Naming::Rule::kStripSuffix}, options, output);
  KeyLoader keys(command, key_options);
  const auto consumer = exec ? CommandSink::to_program(program) : nullptr;
  const format::Keyring keyring = load_keyring(keys);

  Batch batch(std::move(plan), options, output, keys.sources());
  const Decryptor decryptor{batch, key_options, keyring, range, salvage, output.remove};
  // Outside a run, since a progress bar would draw over a command that uses the terminal.
  const Job only_job{.input = operands.empty() ? "-" : operands.front()};
  if (exec_env) become(program, decryptor.read_variables(only_job));
  if (consumer) {
    decryptor.feed(only_job, *consumer);
    return Exit::kOk;
  }
  return batch.run({"decrypt", "decrypted"}, [&](const Job& job) { return decryptor.decrypt_file(job); });
}

}  // namespace gcmcrypt::cmd

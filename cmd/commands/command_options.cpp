#include "cmd/commands/command_options.h"

#include "base/text.h"
#include "cmd/console.h"

namespace gcmcrypt::cmd {
namespace {

class CommandOutput : public Output {
 public:
  CommandOutput(CommandSink& store, const Payload& payload) : store_(store), payload_(payload) {}

  io::Sink& sink() override { return store_; }

  std::optional<Commit> finish() override {
    check_input(payload_, true);
    store_.finish();
    for (const std::string& warning : warnings_) warn(warning);
    return std::nullopt;
  }

 private:
  CommandSink& store_;
  Payload payload_;
};

}  // namespace

void add_to_command_option(CommandLine& command, std::optional<std::string>& script) {
  command.option("--to-command", "COMMAND", script, "feed a shell command, whose input ends only on success");
}

void check_to_command(const CommandLine& command, const std::string& script, const Words& files,
                      const BatchOptions& options, const OutputOptions& output) {
  if (trim(script).empty()) throw command.usage_error("--to-command needs a command");
  if (files.size() > 1 || options.recursive) {
    throw Error(Failure::kUsage, "--to-command takes one input",
                "the command is one word, so put quotes around it");
  }
  refuse_output_options(command, "--to-command", output);
}

JobResult write_or_store(Batch& batch, CommandSink* store, const Job& job, const Payload& payload,
                         const Steps& steps) {
  if (store == nullptr) return batch.write(job, payload, steps);
  if (batch.is_dry_run()) return JobResult::kDone;
  CommandOutput output(*store, payload);
  steps.write(output);
  output.commit();
  return JobResult::kDone;
}

void refuse_output_options(const CommandLine& command, const std::string& option,
                           const OutputOptions& output) {
  if (output.path || output.directory || output.force || output.update || output.sync || output.remove ||
      output.preserve || output.sparse) {
    throw command.usage_error(option +
                              " writes no file, so it does not go with -o, --output-dir, --force, --update, "
                              "--sync, --remove, --preserve or --sparse");
  }
}

}  // namespace gcmcrypt::cmd

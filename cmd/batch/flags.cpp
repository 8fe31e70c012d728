#include "cmd/batch/flags.h"

#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "cmd/batch/job_list.h"
#include "cmd/batch/permissions.h"
#include "cmd/console.h"
#include "cmd/descriptors.h"

namespace gcmcrypt::cmd {
namespace {

const char* help_for_update(OutputUse use) {
  const bool is_cbc = use == OutputUse::kCbcEncrypt || use == OutputUse::kCbcDecrypt;
  return is_cbc ? "replace outputs that are no newer than their inputs"
                : "skip outputs that are up to date, and replace older ones";
}

bool is_descriptor(const std::string& operand) { return descriptor_named(operand).has_value(); }

}  // namespace

void add_batch_options(CommandLine& command, BatchOptions& options, BatchUse use) {
  command.group("Other");
  command.flag("--recursive", options.recursive, "take the files under each directory given");
  command.repeatable("--exclude", "GLOB", options.excluded, "pass over what matches; repeatable");
  if (use == BatchUse::kWrite)
    command.flag("--dry-run", options.dry_run, "list what would be done, and do nothing");
  if (use != BatchUse::kInspect)
    command.flag("-v,--verbose", options.verbose, "list each file as it is done");
  command.option("-j,--threads", "N", options.threads,
                 use == BatchUse::kInspect ? "use N threads, and lose the files' order (1)"
                                           : "use N threads (one for each CPU, up to 16)");
  command.flag("--progress", options.progress,
               use == BatchUse::kInspect ? "" : "show progress at once, and even in a pipe or log");
  command.flag("-q,--quiet", options.quiet, "print nothing on standard error but errors");
}

void add_output_options(CommandLine& command, OutputOptions& options, OutputUse use) {
  command.group("Output");
  command.option("-o,--output", "FILE", options.path, "write to FILE; - is standard output");
  command.option("--output-dir", "DIR", options.directory, "write the outputs under DIR");
  command.flag("-f,--force", options.force, "replace an output that exists, or write to a block device");
  command.flag("--update", options.update, help_for_update(use));
  command.flag("--sync", options.sync, "wait until each output is on disk");
  // `cbc decrypt` takes it only to say why it refuses.
  command.flag("--remove", options.remove,
               use == OutputUse::kCbcDecrypt ? "" : "delete each input once its output is on disk");
  command.flag("--preserve", options.preserve, "keep mode, owner and extended attributes");
  if (use == OutputUse::kDecrypt || use == OutputUse::kCbcDecrypt)
    command.flag("--sparse", options.sparse, "leave holes for runs of zeros");
}

JobPlan plan_jobs(const CommandLine& command, Words operands, Naming naming, const BatchOptions& options,
                  const OutputOptions& output) {
  if (options.quiet) be_quiet();
  const auto refuse_if = [&](bool wrong, const char* message) {
    if (wrong) throw command.usage_error(message);
  };
  refuse_if(options.recursive && operands.empty(), "--recursive needs a directory");
  if (operands.empty()) operands = {"-"};
  std::optional<std::string> path = output.path;
  if (output.defaults_to_stdout && !path && !output.directory) path = "-";

  const auto from_stdin = std::ranges::count_if(
      operands, [](const std::string& operand) { return descriptor_named(operand) == STDIN_FILENO; });
  const auto streams = std::ranges::count_if(operands, is_descriptor);
  const bool has_outputs = naming.rule != Naming::Rule::kNoOutput;
  refuse_if(from_stdin > 1, "standard input can be read only once");
  refuse_if(path == "" || output.directory == "", "the output's name is empty");
  refuse_if(path && output.directory, "give either -o or --output-dir");
  refuse_if((path && (options.recursive || operands.size() > 1)) ||
                (has_outputs && !output.directory && streams > 1),
            "one output cannot hold many files: use --output-dir");
  refuse_if(output.directory && std::ranges::count(operands, "-") != 0,
            "--output-dir needs named files: for a stream, use -o");
  refuse_if(output.remove && streams != 0, "--remove needs named files");
  refuse_if(std::ranges::count(options.excluded, "") != 0, "--exclude needs a pattern");
  JobPlan plan{std::move(operands), std::move(naming), options.recursive, options.excluded, path,
               output.directory};
  refuse_if(excludes_every_operand(plan), "--exclude leaves out every operand");
  if (const auto glob = output.remove && !plan.excluded.empty() ? misspelt_exclusion(plan) : std::nullopt) {
    throw Error(Failure::kUsage,
                "--exclude " + printable(*glob) + " matches nothing, so --remove could take what should stay",
                "correct it; if that name may be absent, write it with a wildcard, as in 'NAME*'");
  }
  require_permissions(plan, output);
  return plan;
}

}  // namespace gcmcrypt::cmd

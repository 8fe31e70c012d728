// What the options that hand the output to a command have in common.
#pragma once

#include "app/command_line.h"
#include "cmd/batch/batch.h"
#include "cmd/process/command_sink.h"

namespace gcmcrypt::cmd {

void add_to_command_option(CommandLine& command, std::optional<std::string>& script);
// After parsing. `files` are the operands that name inputs.
void check_to_command(const CommandLine& command, const std::string& script, const Words& files,
                      const BatchOptions& options, const OutputOptions& output = {});
// Batch::write(), or with a `store` the same to that command.
JobResult write_or_store(Batch& batch, CommandSink* store, const Job& job, const Payload& payload,
                         const Steps& steps);

// `option` writes no file, so none of the options for one may be given.
void refuse_output_options(const CommandLine& command, const std::string& option,
                           const OutputOptions& output);

}  // namespace gcmcrypt::cmd
